#pragma once

#include <optional>
#include "analysis/report/table/comparison.h"

namespace reperf {

class JsonWriter;

struct DiffStyle : DiffOrder {
  SortKeys keys{{&kBinaryKey, &kSymbolKey}};
  /// As the user named them, safe to print. The baseline is the first.
  std::vector<std::string> files;
  bool lists_files = false;
  bool shows_periods = false;
  bool shows_formulas = false;
  /// With DiffMeasure::cycles.
  bool shows_spread = false;
  bool quiet = false;
  std::optional<std::string> separator;
  /// For two sides of any size: shares of time are shown per second, and each side's amounts too.
  bool shows_rates = false;
  /// If set, adds the members of the JSON that say what the sides are.
  std::function<void(JsonWriter&)> write_scope;

  /// With more than two files, a column's heading says whose it is.
  [[nodiscard]] std::string heading(std::string_view text, size_t of_file) const;
  /// The comment that numbers the files; empty without `lists_files`.
  [[nodiscard]] std::string file_list() const;
};

/// How a row's measure comes about, in periods.
std::string diff_formula(const Comparison& comparison, const ComparedRow& row,
                         const DiffOrder& order);

/// The text of `perf diff`, with the totals, each row's change of weight after its names,
/// and a mark on the changes that are within sampling noise.
std::string diff_text(const ComparisonSet& set, const DiffStyle& style);

}  // namespace reperf
