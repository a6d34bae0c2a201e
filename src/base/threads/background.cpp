#include "base/threads/background.h"

#include <sys/eventfd.h>
#include <cerrno>
#include "base/error.h"

namespace reperf {
void BackgroundQueue::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  ++posted_;
  try {
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  } catch (const std::system_error&) {
    while (can_run_next()) run_next(lock);
  }
  lock.unlock();
  changed_.notify_all();
}

void BackgroundQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this, wanted = posted_] { return done_ >= wanted; });
}

size_t BackgroundQueue::backlog() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

void BackgroundQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return can_run_next(); })) run_next(lock);
}

void BackgroundQueue::run_next(std::unique_lock<std::mutex>& lock) {
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  running_ = true;
  lock.unlock();
  try {
    task();
  } catch (...) {
    // On the caller's thread as on our own.
    std::terminate();
  }
  task = nullptr;
  lock.lock();
  running_ = false;
  ++done_;
  changed_.notify_all();
}

Error cannot_start_thread(const std::system_error& error) {
  // The C library gives EAGAIN for a stack that does not fit, too.
  return system_error("cannot start a thread", error.code().value(),
                      "Raise the limit on processes (ulimit -u, or the cgroup's pids.max), or on "
                      "memory (ulimit -v).");
}

Doorbell::Doorbell() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) throw system_error("cannot make an event descriptor", errno);
}

void Doorbell::ring() const { ::eventfd_write(fd(), 1); }

bool Doorbell::answer() const {
  eventfd_t count = 0;
  return ::eventfd_read(fd(), &count) == 0;
}

}  // namespace reperf
