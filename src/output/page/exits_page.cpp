#include "output/page/exits_page.h"

#include "base/formatted.h"

namespace reperf {
namespace {

void write_page_exits(JsonWriter& json, const SpanSection& section) {
  const SpanOwner& owner = section.owner;
  json.key("name").value(owner.pid == Pid::none   ? "All VMs"
                         : owner.tid == Tid::none ? formatted("{} ({})", owner.name, raw(owner.pid))
                                                  : formatted("vCPU {}", raw(owner.tag)));
  json.key("depth").value((owner.pid != Pid::none ? 1 : 0) + (owner.tid != Tid::none ? 1 : 0));
  json.key("rows").array([&] {
    for (const SpanRow& row : section.rows) {
      const Durations& own = row.durations;
      json.array([&] {
        json.values(row.name, row.flagged, own.count(), own.total(), own.min(), own.percentile(50),
                    own.percentile(99), own.percentile(99.9), own.max());
        for (const Durations::Bin& bin : own.bins()) json.values(bin.from, bin.until, bin.count);
      });
    }
  });
}

}  // namespace

void write_exits_page(const Sink& sink, const PageFrame& frame, const SpanTable& table) {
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
    json.key("owners").array([&] {
      for (const SpanSection& section : levels.sections)
        json.object([&] { write_page_exits(json, section); });
    });
  });
}

}  // namespace reperf
