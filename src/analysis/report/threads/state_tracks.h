#pragma once

#include <array>
#include <span>
#include <vector>
#include "analysis/profile/profile.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {

constexpr size_t kThreadStateCount = raw(ThreadState::sleeping_or_runnable) + 1;

/// The stretch of time that a profile's samples cover.
struct TimeAxis {
  Timestamp first{};
  u64 nanos = 0;

  /// Splits a sample's interval among `parts` equal parts of the axis, whose length must be a
  /// multiple of that. `add(from, until, nanos)` is called three times, and means that each part
  /// in that range, which may be empty, gets that much.
  template <class Add>
  void spread(const TimedStack& sample, u32 parts, Add add) const {
    const u64 length = nanos / parts;
    const u64 start = std::min(sample.time - first, nanos - 1);
    const u64 end = start + std::min(sample.period, nanos - start);
    const auto head = static_cast<u32>(start / length);
    const auto tail = static_cast<u32>(end / length);
    add(head, head + 1, std::min(end, (head + 1) * length) - start);
    add(head + 1, std::max(head + 1, tail), length);
    add(tail, tail > head && end % length > 0 ? tail + 1 : tail, end % length);
  }
};

/// What a thread did over time, in bins that are about as wide as a pixel.
struct StateTrack {
  static constexpr u32 kBins = 960;
  /// The share of a state that fills a bin.
  static constexpr u8 kWhole = 32;

  /// Consecutive bins that look alike.
  struct Run {
    u32 bins = 0;
    std::array<u8, kThreadStateCount> shares{};
  };
  std::vector<Run> runs;
};

/// Which track a stack is drawn in, and as what.
struct TrackPlace {
  u32 track;
  ThreadState state;
};

/// The tracks for the samples of one event. `places` has an entry for each stack. A track of
/// several threads shows the shares of their states.
std::vector<StateTrack> build_state_tracks(const Profile& profile, EventIndex event, TimeAxis axis,
                                           std::span<const TrackPlace> places, u32 tracks);

}  // namespace reperf
