#pragma once

#include <sys/types.h>

#include <vector>

#include "history/task_history.h"

namespace reperf {

/// Looks for processes of a user that a live view misses. Events follow the children of observed
/// processes, but not what another user's process starts, as for a login or a timer.
class StrangerWatch {
 public:
  /// Make it before the events are opened.
  explicit StrangerWatch(uid_t user) : user_(user), earlier_(processes()) {}

  /// Whether one has gone unobserved since the last call. The history lags behind /proc, so one
  /// look cannot tell.
  bool finds_any(const TaskHistory& history);

 private:
  /// In order.
  [[nodiscard]] std::vector<Pid> processes() const;

  uid_t user_;
  /// The user's processes at the start. If one of them is not observed, new events would not reach
  /// it either.
  std::vector<Pid> earlier_;
  std::vector<Pid> suspects_;
};

}  // namespace reperf
