#include "analysis/timeline/slice_lanes.h"

#include <algorithm>

namespace reperf {

bool SliceLanes::add_to(Lane& lane, Stretch slice) {
  constexpr ptrdiff_t kMostStretches = 64;
  const auto first = std::partition_point(
      lane.begin(), lane.end(), [&](const Stretch& each) { return each.end <= slice.start; });
  auto last = first;
  for (; last != lane.end() && last->start <= slice.end; ++last) {
    if (last->start <= slice.start || last->end > slice.end) return false;
  }
  lane.insert(lane.erase(first, last), slice);
  if (std::ssize(lane) > kMostStretches) {
    lane.front().end = lane[kMostStretches / 2 - 1].end;
    lane.erase(lane.begin() + 1, lane.begin() + kMostStretches / 2);
  }
  return true;
}

size_t SliceLanes::place(Timestamp start, Timestamp end) {
  if (!lanes_.empty() && add_to(lanes_[0], {start, end})) return 0;
  // Requests in a deep queue end in turn, so the lane after the last one is the likeliest.
  for (size_t tried = 0; tried < lanes_.size(); ++tried) {
    last_ = (last_ + 1) % lanes_.size();
    if (add_to(lanes_[last_], {start, end})) return last_;
  }
  lanes_.push_back({{start, end}});
  return last_ = lanes_.size() - 1;
}

}  // namespace reperf
