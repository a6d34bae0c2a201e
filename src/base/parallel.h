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

/// Sorts in place: the items are split at their median, and the halves sorted side by side.
template <class T, class Less>
void parallel_sort(std::span<T> items, unsigned jobs, Less less) {
  constexpr size_t kWorthSplitting = 8192;
  if (jobs < 2 || items.size() < kWorthSplitting) {
    std::sort(items.begin(), items.end(), less);
    return;
  }
  const size_t half = items.size() / 2;
  std::nth_element(items.begin(), items.begin() + half, items.end(), less);
  parallel_for(2, 2, [&](size_t part, unsigned) {
    parallel_sort(part == 0 ? items.first(half) : items.subspan(half), jobs / 2, less);
  });
}

}  // namespace reperf
