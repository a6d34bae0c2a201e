#pragma once

#include <algorithm>
#include <vector>
#include "analysis/syscalls/call_selection.h"

namespace reperf {

/// Which calls to show. Those that it refuses still open and close descriptors.
struct CallFilter {
  CallSelection calls;
  /// An empty list allows all.
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  /// Processes and threads to leave out.
  std::vector<Pid> hidden;
  u64 least_nanos = 0;
  bool only_failures = false;

  [[nodiscard]] bool shows(Task task) const {
    const auto among = [](const auto& ids, auto id) {
      return std::ranges::find(ids, id) != ids.end();
    };
    if (among(hidden, task.pid) || among(hidden, Pid{raw(task.tid)})) return false;
    return (pids.empty() && tids.empty()) || among(pids, task.pid) || among(tids, task.tid);
  }
  [[nodiscard]] bool judges_results() const { return least_nanos > 0 || only_failures; }
  [[nodiscard]] bool shows_result(u64 nanos, i32 error) const {
    return nanos >= least_nanos && (!only_failures || error != 0);
  }
};

}  // namespace reperf
