#pragma once

#include "output/stat/stat_text.h"
#include "output/text/json.h"
#include "output/text/json_spacing.h"

namespace reperf {

/// The fields that start each of stat's lines: the interval's time, and the place.
class LeadingFields {
 public:
  LeadingFields(const StatTable& table, const StatStyle& style) : table_(table), style_(style) {}

  [[nodiscard]] std::string text(const StatRow& row) const;
  [[nodiscard]] std::vector<std::string> csv(const StatRow& row) const;
  void write_json(JsonWriter& writer, const StatRow& row) const;

  [[nodiscard]] std::string text_heading() const;
  [[nodiscard]] std::vector<std::string> csv_heading() const;

 private:
  const StatTable& table_;
  const StatStyle& style_;
};

/// With nine decimals. `width` is that of the whole seconds.
std::string stat_seconds_text(u64 nanos, size_t width);

/// Any name as one field of CSV.
std::string stat_name_field(std::string_view name, std::string_view separator);

bool has_cgroups(const StatTable& table);

/// One line of `stat -j`, with perf's spacing.
template <class Fill>
std::string stat_json_line(Fill fill) {
  return spaced_json(json_object_line(fill), " : ");
}

}  // namespace reperf
