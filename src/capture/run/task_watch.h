#pragma once

#include "capture/run/run.h"
#include "capture/run/target.h"

namespace reperf {

/// Notices when all the processes and threads that a target names have ended.
class TaskWatch {
 public:
  explicit TaskWatch(const Target& target);

  /// Adds what to sleep on. Threads have no such descriptor, so it may also bring the deadline
  /// forward.
  void add_to(std::vector<pollfd>& watched, std::optional<Clock::time_point>& deadline) const;

  /// Never true if the target names none, or has a command to time it.
  bool all_ended();

 private:
  struct Watched {
    Tid tid;
    UniqueFd process;
  };

  bool active_;
  std::vector<Watched> remaining_;
};

}  // namespace reperf
