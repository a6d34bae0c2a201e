#include "reading/session/segment.h"

#include <utility>

namespace reperf {
namespace {

/// A slice and its text should fit in a core's own cache.
constexpr u64 kSliceSize = 192 * kKiB;

}  // namespace

std::vector<Slice> cut_into_slices(std::vector<Segment>& segments, RecordTime horizon) {
  std::sort(segments.begin(), segments.end(),
            [](const Segment& a, const Segment& b) { return a.first() < b.first(); });
  std::vector<Slice> slices;
  std::vector<Slice::Part> carried;
  for (auto next = segments.begin(); next != segments.end() && next->first() < horizon;) {
    Slice& slice = slices.emplace_back(Slice{std::exchange(carried, {}), horizon});
    // A segment that straddles a cut is read on both sides. With many CPUs many do, and slices
    // grow so that at most a quarter of the reading is repeated.
    u64 carried_size = 0;
    for (const Slice::Part& part : slice.parts) carried_size += part.segment->size;
    const u64 wanted = std::max(kSliceSize, 3 * carried_size);
    for (u64 size = 0; next != segments.end() && next->first() < horizon && size < wanted; ++next) {
      slice.parts.push_back({&*next, next->delivered});
      size += next->size;
    }
    if (next != segments.end()) slice.until = std::min(horizon, next->first());
    std::sort(slice.parts.begin(), slice.parts.end(),
              [](const Slice::Part& a, const Slice::Part& b) {
                return a.segment->position < b.segment->position;
              });
    for (const Slice::Part& part : slice.parts) {
      if (part.segment->last() > slice.until)
        carried.push_back({part.segment, std::max(part.from, slice.until)});
    }
  }
  return slices;
}

void drop_delivered(std::vector<Segment>& segments, RecordTime horizon) {
  std::erase_if(segments, [&](const Segment& segment) { return segment.last() <= horizon; });
  for (Segment& segment : segments) segment.delivered = std::max(segment.delivered, horizon);
}

}  // namespace reperf
