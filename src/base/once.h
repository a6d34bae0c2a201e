#pragma once

#include <atomic>
#include <mutex>

namespace reperf {

/// Runs something on first use, while other threads wait. If that throws, the next use tries again;
/// through std::call_once, with the C++ runtime linked statically, it would abort.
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
