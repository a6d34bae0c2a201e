#pragma once

#include "cli/shared/views/sort_options.h"

namespace reperf {

/// What the rows of `report` stand for: samples, memory accesses, branches or blocks.
struct ReportModes {
  bool memory = false;
  /// Unless it is given, the recording and the sort keys decide.
  std::optional<bool> branches;
  bool branch_history = false;
  bool blocks = false;
  /// Only stores were recorded, which have no latency and no snoop.
  bool only_stores = false;
  /// PERF_SAMPLE_* fields that get a column besides the usual ones for memory.
  u64 further_fields = 0;

  OptionTable options();

  /// The user's keys, or those that are usual in the mode, with its weighing. `usual` are those for
  /// samples. `wants_samples` says that another option only makes sense for those. Throws if the
  /// options conflict, or the recording does not suit them.
  [[nodiscard]] SortKeys keys(const SortOptions& sort, std::vector<const Key*> usual,
                              const Recording& recording, bool wants_samples) const;
  /// Throws unless the recording describes accesses, with all `further_fields`.
  void check_accesses(const Recording& recording) const;
};

/// The user's keys or the usual ones, for a view that counts branches.
SortKeys keys_for_branches(const SortOptions& sort);

}  // namespace reperf
