#pragma once

#include <vector>

namespace reperf {

/// What to observe. If all is empty, that is the calling thread.
struct Scope {
  /// These add up. A process stands for all its threads.
  std::vector<int> threads{};
  std::vector<int> processes{};
  /// With threads or processes, only their time on these CPUs. Alone, everything on them.
  std::vector<int> cpus{};
  /// Also the threads and children that the observed threads start from now on.
  bool inherit = false;
};

}  // namespace reperf
