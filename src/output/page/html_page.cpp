#include "output/page/html_page.h"

#include <numeric>
#include "analysis/report/page_profile.h"
#include "base/formatted.h"
#include "output/page_sources.h"
#include "output/report/annotation_text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

void write_page(const Sink& sink, const PageFrame& frame,
                const std::function<void(JsonWriter&)>& write_data) {
  TextBuffer out;
  std::string_view rest = kPageHtml;
  const auto copy_until = [&](std::string_view mark) {
    out.put(rest.substr(0, rest.find(mark)));
    rest.remove_prefix(rest.find(mark) + mark.size());
  };
  copy_until("/* STYLE */");
  out.put(kPageStyle);
  copy_until("\"DATA\"");
  JsonWriter json(out);
  json.object([&] {
    json.key("title").value(frame.title);
    for (const auto& list : {std::pair("facts", &frame.facts), {"warnings", &frame.warnings}}) {
      json.key(list.first).array([&] {
        for (const std::string& text : *list.second) json.value(text);
      });
    }
    write_data(json);
  });
  copy_until("/* SCRIPT */");
  out.put(kPageScript);
  out.put(rest);
  out.flush_to(sink);
}

/// Writes the tree, and only the functions that are in it.
void write_page_tree(JsonWriter& json, const Profile& profile, const FlatTree& tree) { std::vector<u32> numbers(profile.places.size());
  std::vector<u32> used;
  json.key("nodes").array([&] {
    for (u32 index = 1; index < tree.nodes.size(); ++index) {
      const auto [parent, frame] = tree.nodes[index];
const u32 function = raw(frame);
const bool merged = frame == PageProfile::kMerged;
      if (!merged && numbers[function] == 0) {
        used.push_back(function);
        numbers[function] = static_cast<u32>(used.size());
      }
      json.value(index - parent);
      json.value(merged ? 0 : numbers[function]);
    }
  });
  std::map<std::string_view, size_t> numbers_of_modules;
std::vector<std::string_view> modules;
json.key("functions").array([&] {
    for (const u32 index : used) {
 const Place& place = profile.places[index];
 const auto module = numbers_of_modules.try_emplace(profile.module_name(place), modules.size());
 if (module.second) modules.push_back(module.first->first);
 json.values(profile.name_or_address(place), module.first->second, raw(profile.kind(place)));
}
});
json.key("modules").array([&] { for (const std::string_view module : modules) json.value(module); });
}

/// Each run of cells with one node, event and thread is those three, a count, and then each cell's
/// slot, samples and period. Periods are in the event's unit, and left out if they equal the
/// samples.
void write_page_cells(JsonWriter& json, const Profile& profile, const PageProfile& page) {
  std::vector<u64> units(profile.events.size());
  std::vector<bool> uniform(profile.events.size(), true);
  for (const PageProfile::Cell& cell : page.cells)
    units[cell.event] = std::gcd(units[cell.event], cell.weight.period);
  for (const PageProfile::Cell& cell : page.cells) {
    if (cell.weight.period != cell.weight.samples * units[cell.event]) uniform[cell.event] = false;
  }
  json.key("events").array([&] {
    for (size_t index = 0; index < profile.events.size(); ++index)
      json.values(profile.events[index].name, profile.events[index].total.samples,
                  static_cast<bool>(uniform[index]));
  });
  json.key("cells").array([&] {
    for (auto cell = page.cells.begin(); cell != page.cells.end();) {
      const auto end = std::find_if(cell, page.cells.end(), [&](const PageProfile::Cell& other) {
        return std::tie(other.node, other.event, other.thread) !=
               std::tie(cell->node, cell->event, cell->thread);
      });
      for (const u32 number : {cell->node, cell->event, cell->thread, static_cast<u32>(end - cell)})
        json.value(number);
      for (; cell != end; ++cell) {
        json.value(cell->slot);
        json.value(cell->weight.samples);
        if (!uniform[cell->event]) json.value(cell->weight.period / units[cell->event]);
      }
    }
  });
}

void write_page_annotation(JsonWriter& json, const Annotation& annotation) {
  json.key("name").value(annotation.function);
  json.key("module").value(annotation.module);
  json.key("title").value(annotation_title(annotation));
  json.key("lines").array([&] {
    for (const AnnotationLine& line : annotation_lines(annotation, AnnotationFigure::percent, true))
      json.values(line.text, line.is_source ? -1 : static_cast<int>(line.share + 0.999));
  });
}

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

void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        const std::function<std::vector<Annotation>()>& annotations,
                        bool is_comparison) {
  const PageProfile page(profile);
  write_page(sink, frame, [&](JsonWriter& json) {
    json.key("kind").value(is_comparison ? "comparison" : "profile");
    json.key("slots").value(page.slots);
    json.key("nanos").value(page.nanos);
    json.key("mergedBelow").value(page.merged_below);
    json.key("threads").array([&] {
      for (const u32 index : page.threads) {
        const ThreadList::Thread& thread = page.all_threads.threads[index];
        json.value(thread.tid == Tid::none ? thread.name
                                           : formatted("{} ({})", thread.name, raw(thread.tid)));
      }
      if (page.threads.size() < page.all_threads.threads.size()) json.value("All other threads");
    });
    write_page_tree(json, profile, page.tree);
    write_page_cells(json, profile, page);
    json.key("annotations").array([&] {
      for (const Annotation& annotation : annotations ? annotations() : std::vector<Annotation>())
        json.object([&] { write_page_annotation(json, annotation); });
    });
  });
}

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
