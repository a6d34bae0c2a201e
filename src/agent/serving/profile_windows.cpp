#include "agent/serving/profile_windows.h"

#include "base/error.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr size_t kMostWindows = 8;
/// A window is hardly ever short, or a client that asks every N seconds would leave gaps.
constexpr std::chrono::milliseconds kWindowTolerance{50};
/// While nobody asks, a slice grows to a whole interval. That is not what the next request wants.
constexpr std::chrono::milliseconds kEarliestWindowStart{1500};

}  // namespace

bool ProfileWindows::Window::is_complete() const { return sum.length >= wanted - kWindowTolerance; }

bool ProfileWindows::is_wanted() const {
  const std::scoped_lock lock(mutex_);
  return !windows_.empty();
}

void ProfileWindows::add(const IntervalProfile& slice) {
  const auto began = std::chrono::steady_clock::now() - slice.length;
  const std::scoped_lock lock(mutex_);
  for (Window& window : windows_) {
    const bool is_first = window.sum.length.count() == 0;
    if (window.is_complete() || (is_first && began < window.asked - kEarliestWindowStart)) continue;
    if (is_first) {
      window.sum.start = slice.start;
      window.sum.host = slice.host;
      window.sum.labels = slice.labels;
    }
    window.sum.length += slice.length;
    window.losses.samples += slice.profile.losses.samples;
    window.losses.throttles += slice.profile.losses.throttles;
    window.stacks.absorb(slice.profile);
  }
  changed_.notify_all();
}

void ProfileWindows::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

IntervalProfile ProfileWindows::collect(std::chrono::seconds length,
                                        const std::function<bool()>& gives_up) {
  std::unique_lock lock(mutex_);
  if (windows_.size() >= kMostWindows)
    throw Error(formatted("{} requests wait for a profile already", kMostWindows));
  const auto place = windows_.emplace(windows_.end());
  place->asked = std::chrono::steady_clock::now();
  place->wanted = length;
  changed_.wait(lock, [&] { return is_closed_ || place->is_complete() || gives_up(); });
  Window window = std::move(*place);
  windows_.erase(place);
  lock.unlock();

  if (window.sum.length.count() == 0) throw Error("the agent is ending");
  window.sum.profile = window.stacks.take();
  window.sum.profile.losses = window.losses;
  return std::move(window.sum);
}

}  // namespace reperf
