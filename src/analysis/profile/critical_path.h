#pragma once

#include "analysis/profile/profile_builder.h"

namespace reperf {

/// The part of a wall-clock recording that its end had to wait for. Its weights add up to the
/// elapsed time. Throws if the recording has no wake-ups.
///
/// It is found backward from the end. A thread's running time, and its waits for a CPU, are on the
/// path. A sleep that another recorded thread ended is not: the path goes on in that thread, from
/// the moment of the wake-up. So does the start of a thread, in its parent. A sleep that a timer, a
/// device or an outside process ended stays on the path.
///
///     main    ==fork..........................woken==end
///                 |                          |
///     worker       ====sleep on disk====unlock
Profile critical_path_profile(Session& session, const ProfileOptions& options);

}  // namespace reperf
