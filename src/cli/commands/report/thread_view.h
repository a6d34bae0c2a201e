#pragma once

#include "cli/shared/input/input_options.h"
#include "output/report/thread_totals_text.h"

namespace reperf {

/// `report -T`: each thread's counts, below the tables.
class ThreadView {
 public:
  OptionTable options();

  /// Call it before the input is opened. `has_tables` is false for the views that have no place for
  /// the counts, for which it throws if they were asked for.
  void prepare(InputOptions& input, bool has_tables) const;
  /// If they were asked for, reads the input once more and prints them.
  void show(InputOptions& input, bool quiet) const;

 private:
  bool shown_ = false;
  std::optional<ThreadTotalsLayout> layout_;
};

}  // namespace reperf
