#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>
#include "base/threads/background.h"
#include "capture/draining/batch_queue.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

/// One thread keeps up with the stack copies of this many CPUs.
constexpr size_t kCpusPerCopyingThread = 16;
inline i64 copying_group_of(Cpu cpu) { return raw(cpu) / i64{kCpusPerCopyingThread}; }

/// A thread for each group of rings, for machines whose rings one thread cannot keep up with.
class DrainThreads {
 public:
  /// Takes a batch from whichever thread drained it.
  using Deliver = std::function<void(Batch)>;

  /// `bell` is rung when a round is due, and when a group's writers have all ended. A thread
  /// for one CPU runs there; with `stay_near_rings`, every thread keeps to its CPUs.
  DrainThreads(std::vector<RingSet> groups, BatchQueue& queue, Deliver deliver,
               const Doorbell& bell, bool stay_near_rings = false);
  ~DrainThreads() { stop_.ring(); }

  /// Drains every group on the calling thread. True if anything came since the last call.
  bool drain_all();
  [[nodiscard]] bool may_have_dropped();
  [[nodiscard]] bool exhausted() const { return running_ == 0; }
  [[nodiscard]] u64 bytes_in_round() const { return bytes_in_round_; }
  [[nodiscard]] u64 wakeups() const { return wakeups_; }

 private:
  struct Group {
    explicit Group(RingSet own) : rings(std::move(own)) {}

    RingSet rings;
    /// Held until a batch is delivered, so that a round's end cannot overtake it.
    std::mutex mutex;
  };

  void drain(Group& group);
  void follow(Group& group);

  BatchQueue& queue_;
  Deliver deliver_;
  const Doorbell& bell_;
  bool stay_near_rings_;
  Doorbell stop_;
  std::deque<Group> groups_;
  std::atomic<size_t> running_;
  std::atomic<u64> bytes_in_round_ = 0;
  std::atomic<u64> wakeups_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace reperf
