#include "output/page/exits_page.h"

#include <cmath>

#include "analysis/profile/profile.h"
#include "base/strings/formatted.h"
#include "output/tables/breakdown_text.h"

namespace reperf {
namespace {

std::string page_vcpu_name(const SpanOwner& owner) {
  if (owner.tag == SpanTag::none) return formatted("thread {}", raw(owner.tid));
  return formatted("vCPU {}{}", raw(owner.tag), owner.tag_guessed ? " (guessed)" : "");
}

void write_page_exit(JsonWriter& json, const SpanRow& row) {
  const Durations& own = row.durations;
  json.key("reason").value(row.name);
  json.key("halt").value(row.flagged);
  json.key("count").value(own.count());
  json.key("total").value(own.total());
  json.key("times").values(own.min(), own.percentile(50), own.percentile(99), own.percentile(99.9),
                           own.max());
  json.key("phases").array([&] {
    for (const Phase phase : kPhases) json.value(row.breakdown.times.of(phase, own.total()));
  });
  json.key("behind").value(holders_text(row.breakdown));
  if (row.device_accesses) json.key("deviceAccesses").value(row.device_accesses->count());
  json.key("bins").array([&] {
    for (const Durations::Bin& bin : own.bins()) json.values(bin.from, bin.until, bin.count);
  });
}

void write_page_owner(JsonWriter& json, const SpanSection& section) {
  const SpanOwner& owner = section.owner;
  json.key("name").value(owner.pid == Pid::none   ? "All VMs"
                         : owner.tid == Tid::none ? formatted("{} ({})", owner.name, raw(owner.pid))
                                                  : page_vcpu_name(owner));
  json.key("pid").value(raw(owner.pid));
  json.key("tid").value(raw(owner.tid));
  json.key("rows").array([&] {
    for (const SpanRow& row : section.rows) json.object([&] { write_page_exit(json, row); });
  });
}

void write_page_track(JsonWriter& json, const SpanTimeline& timeline,
                      const SpanTimeline::Track& track) {
  json.key("pid").value(raw(track.owner.pid));
  json.key("tid").value(raw(track.owner.tid));
  json.key("first").value(track.first - std::min(track.first, timeline.start));
  json.key("last").value(track.last - std::min(track.last, timeline.start));
  json.key("bins").array([&] {
    for (const SpanTimeline::Shares& shares : track.bins) {
      // Thousandths of a bin are finer than any screen shows.
      json.array([&] {
        for (const u64 nanos : shares)
          json.value(std::lround(10 * percent_of(nanos, timeline.bin_nanos)));
      });
    }
  });
  json.key("heat").array([&] {
    for (const auto& row : track.heat) {
      json.array([&] {
        json.value(row.first);
        for (const auto& [cell, count] : row.second) json.values(cell.bin, cell.octave, count);
      });
    }
  });
}

}  // namespace

void write_exits_page(const Sink& sink, const PageFrame& frame, const SpanTable& table,
                      const SpanTimeline& timeline) {
  // Percentiles cannot be added up, so each level has its own rows.
  SpanTable levels = table;
  for (const SpanSection& section : table.sections) {
    const SpanOwner whole_vm{.pid = section.owner.pid, .name = section.owner.name};
    levels.sections.emplace_back(section).owner = whole_vm;
    levels.sections.emplace_back().rows = section.rows;
  }
  levels.arrange(SpanOrder::samples);
  write_page(sink, frame, [&](JsonWriter& json) {
    json.key("kind").value("exits");
    json.key("hasBreakdown").value(table.has_breakdown);
    json.key("owners").array([&] {
      for (const SpanSection& section : levels.sections)
        json.object([&] { write_page_owner(json, section); });
    });
    json.key("waits").array([&] {
      for (const auto& [owner, observed, breakdown, wakeups] : table.threads)
        json.values(raw(owner.pid), raw(owner.tid), observed, breakdown.times.runnable,
                    wakeups.count(), wakeups.total());
    });
    json.key("binNanos").value(timeline.bin_nanos);
    json.key("tracks").array([&] {
      for (const SpanTimeline::Track& track : timeline.tracks)
        json.object([&] { write_page_track(json, timeline, track); });
    });
  });
}

}  // namespace reperf
