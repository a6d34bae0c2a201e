#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "format/records/record.h"
#include "format/records/samples/sample.h"

namespace reperf {

/// Who may have spent the kernel time of one interval.
struct KernelTimeShares {
  struct Share {
    Task task;
    /// When it started to run its program.
    Timestamp since{};
    /// What /proc says that it spent in the kernel.
    u64 nanos = 0;
    /// When it ended, if it has.
    Timestamp until{~u64{0}};
  };
  std::vector<Share> running;
  /// Takes what the running threads do not explain. /proc knows nothing of threads that have ended,
  /// so its task is unset if they were of several processes.
  std::optional<Share> rest;
};

/// Follows a target's threads, and the time that each spends in the kernel.
class KernelTimeOwners {
 public:
  void add_existing(std::span<const Task> threads, unsigned jobs);
  /// Takes note of a FORK, COMM or EXIT record, and ignores any other.
  void note(const Record& record, Timestamp time);
  /// For the interval since the last call. After the last one, nothing is left unexplained.
  KernelTimeShares end_interval(bool is_last);

 private:
  struct Thread {
    Pid pid = Pid::none;
    Pid parent = Pid::none;
    Timestamp since{};
    std::optional<Timestamp> ended;
    u64 system_nanos = 0;
  };
  using Threads = absl::flat_hash_map<Tid, Thread>;

  static KernelTimeShares::Share common_owner(const Threads& threads);

  Threads threads_;
};

}  // namespace reperf
