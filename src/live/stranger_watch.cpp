#include "live/stranger_watch.h"

#include <algorithm>

#include "kernel/machine/procfs.h"

namespace reperf {

std::vector<Pid> StrangerWatch::processes() const {
  std::vector<Pid> pids = list_processes();
  std::erase_if(pids, [&](Pid pid) { return owner_of(pid) != user_; });
  std::sort(pids.begin(), pids.end());
  return pids;
}

bool StrangerWatch::finds_any(const TaskHistory& history) {
  std::vector<Pid> unknown = processes();
  std::erase_if(unknown, [&](Pid pid) {
    return std::ranges::binary_search(earlier_, pid) ||
           history.view(pid, main_thread(pid), kEndOfTime).comm != CommId::none;
  });
  const std::vector<Pid> before = std::exchange(suspects_, std::move(unknown));
  return std::ranges::any_of(suspects_,
                             [&](Pid pid) { return std::ranges::binary_search(before, pid); });
}

}  // namespace reperf
