#include "api/scope.h"

#include <unistd.h>
#include <algorithm>

namespace reperf {
Target target_of(const Scope& scope) {
  Target target{.inherit = scope.inherit};
  for (const int thread : scope.threads) target.tids.push_back(Tid{thread});
  for (const int process : scope.processes) target.pids.push_back(Pid{process});
  if (!scope.cpus.empty()) {
    CpuList& cpus = target.cpus.emplace();
    for (const int cpu : scope.cpus) cpus.push_back(Cpu{cpu});
    std::sort(cpus.begin(), cpus.end());
    cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  }
  if (target.is_command()) target.tids = {Tid{::gettid()}};
  return target;
}

}  // namespace reperf
