#pragma once

#include <algorithm>
#include <functional>

#include "base/types.h"

namespace reperf {

/// The number of CPUs that this process may run on.
unsigned available_cpus();

/// The body of a parallel loop. `worker` is below the number of jobs, and calls that overlap in
/// time never share it, so it can index state that needs no lock.
using LoopBody = std::function<void(size_t item, unsigned worker)>;

/// Runs the items on up to `jobs` threads, of which the caller is worker 0. Items start in
/// ascending order. After an exception no further item starts, and the lowest item's exception is
/// rethrown.
void parallel_for(size_t items, unsigned jobs, const LoopBody& body);

/// Runs `produce` in parallel, and `consume` for one item at a time in ascending order, on the
/// worker that produced it.
void parallel_pipeline(size_t items, unsigned jobs, const LoopBody& produce,
                       const LoopBody& consume);

/// The first item and the end of one of some equal shares.
inline std::pair<size_t, size_t> share_of(size_t items, size_t share, size_t shares) {
  return {items * share / shares, items * (share + 1) / shares};
}

/// Runs `body(first, end)` for stretches of at most `size` items, for items that are quickly done.
void parallel_stretches(size_t items, size_t size, unsigned jobs,
                        const std::function<void(size_t first, size_t end)>& body);

}  // namespace reperf
