#include "reading/session/segment.h"

#include <utility>

#include "base/threads/sorting.h"

namespace reperf {
namespace {

/// A slice and its text should fit in a core's own cache.
constexpr u64 kSliceSize = 192 * kKiB;

}  // namespace

std::vector<Slice> cut_into_slices(std::span<const Segment> segments, RecordTime horizon,
                                   unsigned jobs) {
  struct Start {
    RecordTime moment;
    const Segment* segment;
  };
  std::vector<Start> starts;
  starts.reserve(segments.size());
  for (const Segment& segment : segments) {
    if (segment.first() < horizon) starts.push_back({segment.first(), &segment});
  }
  parallel_sort(std::span(starts), jobs,
                [](const Start& a, const Start& b) { return a.moment < b.moment; });
  std::vector<Slice> slices;
  std::vector<Slice::Part> carried;
  for (auto next = starts.begin(); next != starts.end();) {
    Slice& slice = slices.emplace_back(Slice{std::exchange(carried, {}), horizon});
    // A segment that straddles a cut is read on both sides. With many CPUs many do, and slices
    // grow so that at most a quarter of the reading is repeated.
    u64 carried_size = 0;
    for (const Slice::Part& part : slice.parts) carried_size += part.segment->size;
    const u64 wanted = std::max(kSliceSize, 3 * carried_size);
    for (u64 size = 0; next != starts.end() && size < wanted; ++next) {
      slice.parts.push_back({next->segment, next->segment->delivered});
      size += next->segment->size;
    }
    if (next != starts.end()) slice.until = next->moment;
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

void spread_over_recording(std::span<Segment> segments) {
  // Neighbours stay together, so that few blocks of a mapped file are in use at a time.
  std::ranges::stable_sort(segments, {}, [](const Segment& segment) {
    return raw(segment.position) / (2 * kMiB) * kOddMixer;
  });
}

void drop_delivered(std::vector<Segment>& segments, RecordTime horizon) {
  std::erase_if(segments, [&](const Segment& segment) { return segment.last() <= horizon; });
  for (Segment& segment : segments) segment.delivered = std::max(segment.delivered, horizon);
}

}  // namespace reperf
