#include "output/stat/stat_fields.h"

#include <array>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/text/escaping.h"

namespace reperf {
namespace {

/// How the first columns look under each aggregation.
struct PlaceLayout {
  std::string_view json_key;
  std::string_view heading;
  /// The widths of the place and, if it is shown, of its number of CPUs.
  size_t width;
  size_t cpus_width;
  /// perf renamed it after 6.1, which has no rows for clusters and caches.
  std::string_view cpus_key = "aggregate-number";
};

constexpr auto kPlaceLayouts = std::to_array<PlaceLayout>({
    {"", "", 0, 0},
    {"cpu", "CPU        ", 10, 0},
    {"core", "core            cpus ", 15, 4},
    {"die", "die          cpus ", 12, 4},
    {"socket", "socket cpus ", 6, 4},
    {"node", "node   cpus ", 6, 4},
    {"thread", "            comm-pid      ", 0, 0},
    {"cluster", "cluster              cpus ", 20, 4, "counters"},
    {"cache", "cache                  cpus ", 22, 4, "counters"},
    {"port", "port    ", 7, 0},
});

const PlaceLayout& layout_of(const StatTable& table) {
  return kPlaceLayouts[raw(table.aggregation)];
}

}  // namespace

std::string LeadingFields::text(const StatRow& row) const {
  const PlaceLayout& layout = layout_of(table_);
  std::string line = style_.intervals ? stat_seconds_text(table_.end_nanos, 6) + ' ' : "";
  if (table_.aggregation == Aggregation::thread) {
    const size_t dash = row.place.rfind('-');
    line += formatted("{:>16}{:<9} ", row.place.substr(0, dash),
                      row.place.substr(std::min(dash, row.place.size())));
  } else if (layout.width > 0) {
    line += formatted("{:<{}} ", row.place, layout.width);
  }
  if (layout.cpus_width > 0) line += formatted("{:{}} ", row.cpus, layout.cpus_width);
  return line;
}

std::vector<std::string> LeadingFields::csv(const StatRow& row) const {
  std::vector<std::string> fields;
  if (style_.intervals) fields.push_back(stat_seconds_text(table_.end_nanos, 6));
  if (style_.marks_summary) fields.push_back(formatted("{:>16}", "summary"));
  if (table_.aggregation != Aggregation::global)
    fields.push_back(stat_name_field(row.place, style_.separator));
  if (layout_of(table_).cpus_width > 0) fields.push_back(std::to_string(row.cpus));
  return fields;
}

void LeadingFields::write_json(JsonWriter& writer, const StatRow& row) const {
  const PlaceLayout& layout = layout_of(table_);
  if (style_.intervals) writer.key("interval").verbatim(stat_seconds_text(table_.end_nanos, 1));
  if (table_.aggregation != Aggregation::global) {
    const bool is_cpu = table_.aggregation == Aggregation::cpu && row.place.starts_with("CPU");
    const bool is_core = table_.aggregation == Aggregation::cpu && !is_cpu;
    writer.key(is_core ? "core" : layout.json_key)
        .verbatim(json_string(is_cpu ? row.place.substr(3) : row.place));
  }
  if (layout.cpus_width > 0) writer.key(layout.cpus_key).value(row.cpus);
}

std::string LeadingFields::text_heading() const {
  return formatted("#           time {}", layout_of(table_).heading);
}

std::vector<std::string> LeadingFields::csv_heading() const {
  std::vector<std::string> fields;
  if (style_.intervals || style_.marks_summary) fields.emplace_back("time");
  if (table_.aggregation != Aggregation::global)
    fields.emplace_back(table_.aggregation == Aggregation::thread ? "comm-pid"
                                                                  : layout_of(table_).json_key);
  if (layout_of(table_).cpus_width > 0) fields.emplace_back("cpus");
  return fields;
}

std::string stat_seconds_text(u64 nanos, size_t width) {
  return formatted("{:{}}.{:09}", nanos / kNanosPerSecond, width, nanos % kNanosPerSecond);
}

std::string stat_name_field(std::string_view name, std::string_view separator) {
  return csv_field(printable(name), separator);
}

bool has_cgroups(const StatTable& table) {
  return std::ranges::any_of(table.events,
                             [](const EventSpec& event) { return !event.cgroup.empty(); });
}

}  // namespace reperf
