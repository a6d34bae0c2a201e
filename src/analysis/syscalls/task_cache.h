#pragma once

#include <array>
#include "history/task_history.h"

namespace reperf {

/// What a system call's record does not say of its thread.
struct CallingTask {
  Task task;
  CommId comm = CommId::none;
  bool is_32_bit = false;
  Interval valid{kEndOfTime, kEndOfTime};
};

/// Looks threads up in the history, and remembers the latest. Each worker has its own, and must
/// start a new one when the history has advanced.
class CallingTasks {
 public:
  const CallingTask& at(const TaskHistory& history, Task task, RecordTime moment) {
    CallingTask& known = recent_[static_cast<u32>(raw(task.tid)) % recent_.size()];
    if (known.task != task || !known.valid.contains(moment)) [[unlikely]] {
      known = look_up(history, task, moment);
    }
    return known;
  }

 private:
  static CallingTask look_up(const TaskHistory& history, Task task, RecordTime moment);

  std::array<CallingTask, 64> recent_;
};

}  // namespace reperf
