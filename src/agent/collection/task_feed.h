#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <mutex>
#include <thread>

#include "agent/collection/held_files.h"
#include "base/threads/background.h"
#include "capture/sampling/sampler.h"

namespace reperf {

/// Takes the records of tasks and mappings from a sampler to the rounds of a live loop, cheaply.
///
/// A thread of its own wakes for them, since a short-lived process's files must be opened while
/// they are there. That is all it does, and in a storm of processes it does so 20 to 50 times a
/// second. The rest waits for the round, by when most such processes have ended without a sample
/// and can be left out.
class TaskFeed {
 public:
  /// The arguments must outlive it.
  TaskFeed(Sampler& sampler, HeldFiles& files);
  ~TaskFeed() { stop_.ring(); }

  /// A `LiveRings::TaskSupplier`.
  void complete(std::string& records);

  /// Rung when a round should come early: many records wait, or a JIT has started, whose files may
  /// soon be out of reach.
  [[nodiscard]] const Doorbell& bell() const { return bell_; }

  /// If this process has been stopped or the machine suspended: since when, on CLOCK_MONOTONIC.
  std::optional<Timestamp> take_stall();

  /// The threads that have ended since the last call.
  u64 take_exits();

 private:
  void follow();
  /// These three are called with the lock held. The first returns the bytes that it found.
  size_t look();
  void notice(Bytes records);
  void note_awake();

  const EventList& events_;
  RingSet& rings_;
  HeldFiles& files_;
  /// False if samples are made up later, for waits or for the kernel's time. Any process may then
  /// get one, so none can be left out.
  bool sees_all_samples_;
  Doorbell bell_;
  Doorbell stop_;

  std::mutex mutex_;
  std::string waiting_;
  /// The parent of each process that was born in this round.
  absl::flat_hash_map<Pid, Pid> parents_;
  absl::flat_hash_set<Pid> jits_;
  u64 exits_ = 0;
  Clock::time_point next_bell_;
  Timestamp awake_at_;
  Timestamp awake_since_boot_;
  std::optional<Timestamp> stall_;
  std::jthread thread_;
};

}  // namespace reperf
