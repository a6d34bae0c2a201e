#pragma once

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <vector>
#include "analysis/locks/lock_sites.h"

namespace reperf {

/// Finds the wake that ended a futex wait, and so whoever released the lock.
///
/// The kernel does not say. A waiter returns some time after it was woken, and further wakes may
/// come in between, so the latest is not always the one. But a wake returns how many it woke. So a
/// waiter takes the earliest wake since its own start that still has a waiter to give.
class FutexWakes {
 public:
  /// A wake is entered, for at most `most` waiters.
  void begin(FutexId futex, Timestamp time, LockSiteId site, u32 most) {
    std::vector<Wake>& wakes = wakes_[futex];
    if (wakes.size() >= kMostWakes) wakes.erase(wakes.begin());
    wakes.push_back({time, site, most});
  }

  /// That wake has returned.
  void end(FutexId futex, Timestamp time, LockSiteId site, u32 woken) {
    std::vector<Wake>& wakes = wakes_[futex];
    const auto wake = std::ranges::find_if(
        wakes, [&](const Wake& known) { return known.time == time && known.site == site; });
    if (wake == wakes.end()) return;
    wake->most = woken;
    if (wake->taken >= woken) wakes.erase(wake);
  }

  /// None if no wake accounts for the end of a wait that began then.
  LockSiteId take(FutexId futex, Timestamp start) {
    std::vector<Wake>& wakes = wakes_[futex];
    const auto wake =
        std::ranges::find_if(wakes, [&](const Wake& known) { return known.time >= start; });
    if (wake == wakes.end()) return LockSiteId::none;
    const LockSiteId site = wake->site;
    if (++wake->taken >= wake->most) wakes.erase(wake);
    return site;
  }

 private:
  /// For each futex. Only wakes whose waiters have not yet run are kept.
  static constexpr size_t kMostWakes = 256;

  struct Wake {
    Timestamp time;
    LockSiteId site;
    u32 most;
    u32 taken = 0;
  };

  absl::flat_hash_map<FutexId, std::vector<Wake>> wakes_;
};

}  // namespace reperf
