#include "base/background.h"

#include <sys/eventfd.h>
#include <cerrno>
#include "base/error.h"

namespace reperf {
void BackgroundQueue::post(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    tasks_.push_back(std::move(task));
    ++posted_;
  }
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
  while (changed_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++done_;
    changed_.notify_all();
  }
}

Doorbell::Doorbell() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_)
    throw system_error("cannot make an event descriptor", errno,
                       "Raise the limit on open files (ulimit -n).");
}

void Doorbell::ring() const { ::eventfd_write(fd(), 1); }

bool Doorbell::answer() const {
  eventfd_t count = 0;
  return ::eventfd_read(fd(), &count) == 0;
}

}  // namespace reperf
