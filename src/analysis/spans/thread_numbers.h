#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "analysis/spans/span.h"

namespace reperf {

/// Numbers the threads of each process in the order of their tids, for rules that find no tag.
class ThreadNumbers {
 public:
  void add(Pid pid, Tid tid) { threads_[pid].insert(tid); }

  /// `tag` itself unless it is none and the process is known.
  [[nodiscard]] SpanTag complete(SpanTag tag, Pid pid, Tid tid) const {
    const auto process = threads_.find(pid);
    if (tag != SpanTag::none || process == threads_.end()) return tag;
    const std::set<Tid>& tids = process->second;
    return SpanTag{static_cast<i32>(std::distance(tids.begin(), tids.lower_bound(tid)))};
  }

  /// Forgets the processes with no thread that `is_alive(tid)`. The others keep their numbers.
  template <class IsAlive>
  void forget_ended(IsAlive is_alive) {
    std::erase_if(threads_, [&](const auto& process) {
      return std::none_of(process.second.begin(), process.second.end(), is_alive);
    });
  }

 private:
  std::map<Pid, std::set<Tid>> threads_;
};

}  // namespace reperf
