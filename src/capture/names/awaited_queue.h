#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>

#include "base/threads/background.h"

namespace reperf {

/// A background queue that can be waited for without the risk of waiting for ever: its tasks open
/// other programs' files, and a file system that hangs must not keep samples from being written.
class AwaitedQueue {
 public:
  void post(std::function<void()> task) {
    {
      const std::scoped_lock lock(mutex_);
      posted_at_.push_back(Steady::now());
    }
    queue_.post([this, task = std::move(task)] {
      task();
      const std::scoped_lock lock(mutex_);
      posted_at_.pop_front();
      progressed_.notify_all();
    });
  }

  /// Returns once the tasks posted so far are done, or one of them is older than `patience`.
  void wait_for(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    const Steady::time_point start = Steady::now();
    while (!posted_at_.empty() && posted_at_.front() <= start &&
           Steady::now() < posted_at_.front() + patience)
      progressed_.wait_until(lock, posted_at_.front() + patience);
  }

  void wait() { queue_.wait(); }
  [[nodiscard]] size_t backlog() const { return queue_.backlog(); }

 private:
  using Steady = std::chrono::steady_clock;

  std::mutex mutex_;
  std::condition_variable progressed_;
  std::deque<Steady::time_point> posted_at_;
  BackgroundQueue queue_;
};

}  // namespace reperf
