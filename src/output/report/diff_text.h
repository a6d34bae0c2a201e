#pragma once

#include <optional>
#include "analysis/report/comparison.h"

namespace reperf {

enum class DiffMeasure : u8 { delta, absolute_delta, ratio };

struct DiffStyle {
  SortKeys keys{{&kBinaryKey, &kSymbolKey}};
  DiffMeasure measure = DiffMeasure::absolute_delta;
  bool baseline_only = false;
  bool quiet = false;
  std::optional<std::string> separator;
};

/// The text of `perf diff`, with the totals, each row's change of weight after its names,
/// and a mark on the changes that are within sampling noise.
std::string diff_text(Comparison comparison, const DiffStyle& style);

}  // namespace reperf
