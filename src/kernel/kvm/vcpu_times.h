#pragma once

#include <vector>

#include "base/files/file.h"
#include "format/records/guests/vm_counters.h"

namespace reperf {

/// The scheduler's counts for a vCPU: those of its thread, and of threads that it had before it
/// was unplugged. An open file in /proc stays with its thread, whoever gets that id later.
class VcpuTimes {
 public:
  /// Does nothing if it has that thread already, or the thread has ended.
  void add_thread(Task thread);

  [[nodiscard]] bool has_thread(Tid tid) const;
  /// Those that had not ended at the last `read`.
  [[nodiscard]] size_t thread_count() const { return threads_.size(); }
  [[nodiscard]] bool ever_had_thread() const { return ever_had_thread_; }
  /// None unless it has exactly one.
  [[nodiscard]] Tid thread() const { return threads_.size() == 1 ? threads_[0].tid : Tid::none; }

  /// All zero if it never had a thread.
  VmCounts read();

 private:
  struct Thread {
    Tid tid = Tid::none;
    /// Empty without CONFIG_SCHED_INFO.
    UniqueFd schedstat;
    /// /proc's `sched` or, where that is missing, the slower `status`.
    UniqueFd switches;
    VmCounts latest;

    /// False if it has ended.
    bool read();
  };

  std::vector<Thread> threads_;
  VmCounts of_ended_threads_ = VmCounts::zeros();
  bool ever_had_thread_ = false;
};

}  // namespace reperf
