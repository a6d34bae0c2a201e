#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include "base/file.h"

namespace reperf {

/// Runs tasks in order on a thread that starts with the first. Any thread may post. Destroying it
/// waits for them all. Tasks must not throw.
class BackgroundQueue {
 public:
  ~BackgroundQueue() { wait(); }

  void post(std::function<void()> task);
  /// Returns once the tasks posted so far are done.
  void wait();
  [[nodiscard]] size_t backlog() const;

 private:
  void work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> tasks_;
  u64 posted_ = 0;
  u64 done_ = 0;
  std::jthread thread_;
};

/// An eventfd, with which any thread can wake one that sleeps in poll.
class Doorbell {
 public:
  Doorbell();

  [[nodiscard]] int fd() const { return fd_.get(); }
  void ring() const;
  /// Resets it. True if `ring` was called since the last time.
  [[nodiscard]] bool answer() const;

 private:
  UniqueFd fd_;
};

}  // namespace reperf
