#pragma once

#include <atomic>
#include <mutex>

namespace reperf {

/// Runs an action on first use, while other threads wait. If it throws, the next use tries again.
/// std::call_once would abort then, when the C++ runtime is linked statically.
class Once {
 public:
  template <class Action>
  void run(Action action) {
    if (done_.load(std::memory_order_acquire)) [[likely]] {
      return;
    }
    const std::scoped_lock lock(mutex_);
    if (!done_) action();
    done_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> done_ = false;
  std::mutex mutex_;
};

}  // namespace reperf
