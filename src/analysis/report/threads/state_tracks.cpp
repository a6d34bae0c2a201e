#include "analysis/report/threads/state_tracks.h"

#include <algorithm>
#include <cmath>

namespace reperf {

std::vector<StateTrack> build_state_tracks(const Profile& profile, EventIndex event, TimeAxis axis,
                                           std::span<const TrackPlace> places, u32 tracks) {
  constexpr u32 kBins = StateTrack::kBins;
  using ByState = std::array<u64, kThreadStateCount>;
  // Each bin holds its change from the one before, so that a long wait costs as little as a short.
  std::vector<std::vector<ByState>> changes(tracks, std::vector<ByState>(kBins + 1));
  for (const TimedStack& sample : profile.samples) {
    if (profile.stacks[sample.stack].origin.event != event) continue;
    const TrackPlace place = places[sample.stack];
    axis.spread(sample, kBins, [&](u32 from, u32 until, u64 nanos) {
      changes[place.track][from][raw(place.state)] += nanos;
      changes[place.track][until][raw(place.state)] -= nanos;
    });
  }

  std::vector<StateTrack> result(tracks);
  for (u32 track = 0; track < tracks; ++track) {
    std::vector<StateTrack::Run>& runs = result[track].runs;
    ByState nanos{};
    for (u32 bin = 0; bin < kBins; ++bin) {
      double whole = 0;
      for (size_t state = 0; state < kThreadStateCount; ++state)
        whole += static_cast<double>(nanos[state] += changes[track][bin][state]);
      whole = std::max(whole, static_cast<double>(axis.nanos) / kBins);
      StateTrack::Run run{1};
      // Rounded up, so that a brief wake-up stays visible.
      for (size_t state = 0; state < kThreadStateCount; ++state)
        run.shares[state] = static_cast<u8>(
            std::ceil(StateTrack::kWhole * (static_cast<double>(nanos[state]) / whole)));
      if (runs.empty() || runs.back().shares != run.shares) {
        runs.push_back(run);
      } else {
        ++runs.back().bins;
      }
    }
  }
  return result;
}

}  // namespace reperf
