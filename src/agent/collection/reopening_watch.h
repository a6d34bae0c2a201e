#pragma once

#include "capture/sampling/sampler.h"
#include "live/stranger_watch.h"

namespace reperf {

/// Says when an agent should open its events anew: if they miss something that has appeared since,
/// or if its session has piled up too much. Make one before each opening.
class ReopeningWatch {
 public:
  explicit ReopeningWatch(const CaptureOptions& capture);

  /// A lost record may have been of a mapping, whose code would have no names while it runs.
  void note_lost_records() { has_lost_records_ = true; }
  /// Call it with each round. Some things are looked at only if that `ends_interval`.
  bool is_due(const TaskHistory& history, bool ends_interval);

 private:
  /// The inode of each; empty while one is missing.
  [[nodiscard]] std::vector<u64> cgroup_inodes() const;

  Clock::time_point opened_ = Clock::now();
  bool is_cpu_wide_;
  bool has_lost_records_ = false;
  std::vector<std::string> cgroup_paths_;
  std::vector<u64> cgroups_;
  std::string cpus_;
  std::string modules_;
  std::optional<StrangerWatch> strangers_;
  Clock::time_point next_look_at_cpus_;
  Clock::time_point next_look_for_strangers_;
};

}  // namespace reperf
