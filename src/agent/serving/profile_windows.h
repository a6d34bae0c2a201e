#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "analysis/profile/stacks/stack_table.h"
#include "fleet/interval_profile.h"

namespace reperf {

/// Gives each request the samples of its next seconds, from slices of about a second. A slice goes
/// to the requests that wait when it ends, so a client that asks again at once gets no sample
/// twice, and misses at most those between its requests. For any thread.
class ProfileWindows {
 public:
  [[nodiscard]] bool is_wanted() const;
  /// The slice has just ended.
  void add(const IntervalProfile& slice);
  /// Ends all waiting, now and later.
  void close();

  /// Waits for that many seconds of samples, or until `gives_up`, which it asks after each slice.
  /// Throws if too many wait, or if it was closed before the first slice.
  IntervalProfile collect(std::chrono::seconds length, const std::function<bool()>& gives_up);

 private:
  struct Window {
    std::chrono::steady_clock::time_point asked;
    std::chrono::milliseconds wanted{};
    /// Its profile stays in `stacks` until the end.
    IntervalProfile sum;
    StackTable stacks;
    Losses losses;

    [[nodiscard]] bool is_complete() const;
  };

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Window> windows_;
  bool is_closed_ = false;
};

}  // namespace reperf
