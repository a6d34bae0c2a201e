#pragma once

#include "analysis/profile/profile.h"
#include "format/records/wall_samples.h"

namespace reperf {

/// The state of a thread whose wall-clock stack ends at this place.
inline ThreadState state_of(const Profile& profile, const Place& place) {
  const std::string_view name = profile.name(place);
  for (u8 state = raw(ThreadState::runnable); state <= raw(ThreadState::sleeping_or_runnable);
       ++state) {
    if (name == mark_name(Mark{state})) return ThreadState{state};
  }
  return ThreadState::running;
}

}  // namespace reperf
