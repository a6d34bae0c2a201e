#include "capture/run/task_watch.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace reperf {
namespace {

constexpr Milliseconds kCheckInterval{200};

}  // namespace

TaskWatch::TaskWatch(const Target& target)
    : active_(target.names_tasks() && !target.user && !target.every_thread &&
              target.command.empty()) {
  if (!active_) return;
  for (const Pid pid : target.pids) {
    remaining_.push_back(
        {main_thread(pid), UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, raw(pid), 0)))});
  }
  for (const Tid tid : target.tids) remaining_.push_back({tid, UniqueFd()});
}

void TaskWatch::add_to(std::vector<pollfd>& watched,
                       std::optional<Clock::time_point>& deadline) const {
  // All must end, so one is enough to wait for.
  if (remaining_.empty()) return;
  if (const UniqueFd& process = remaining_.back().process) {
    watched.push_back({process.get(), POLLIN, 0});
  } else {
    deadline = std::min(deadline.value_or(Clock::time_point::max()), Clock::now() + kCheckInterval);
  }
}

bool TaskWatch::all_ended() {
  const auto has_ended = [](const Watched& task) {
    pollfd state{task.process.get(), POLLIN, 0};
    if (task.process) return ::poll(&state, 1, 0) == 1;
    const auto status = read_task_status(task.tid);
    return !status || status->zombie;
  };
  while (!remaining_.empty() && has_ended(remaining_.back())) remaining_.pop_back();
  return active_ && remaining_.empty();
}

}  // namespace reperf
