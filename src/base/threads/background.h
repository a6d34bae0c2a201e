#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include "base/error.h"
#include "base/files/file.h"

namespace reperf {

/// Runs tasks in order on a thread that starts with the first. Any thread may post. Destroying it
/// waits for them all. Tasks must not throw. While no thread can be started, `post` runs them
/// itself, so its caller must hold no lock that a task takes.
class BackgroundQueue {
 public:
  ~BackgroundQueue() { wait(); }

  void post(std::function<void()> task);
  /// Returns once the tasks posted so far are done.
  void wait();
  [[nodiscard]] size_t backlog() const;

 private:
  void work(const std::stop_token& stop);
  [[nodiscard]] bool can_run_next() const { return !running_ && !tasks_.empty(); }
  void run_next(std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> tasks_;
  u64 posted_ = 0;
  u64 done_ = 0;
  bool running_ = false;
  std::jthread thread_;
};

/// Explains why `std::thread` or `std::async` has thrown.
Error cannot_start_thread(const std::system_error& error);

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
