#include "reading/session/preloader.h"

#include <system_error>

namespace reperf {

void Preloader::offer(const Binary& binary) {
  if (max_threads_ == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    offers_.push_back(binary.shared_from_this());
  }
  offered_.notify_one();
  if (threads_.size() == max_threads_) return;
  try {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  } catch (const std::system_error&) {
    max_threads_ = static_cast<unsigned>(threads_.size());
  }
}

void Preloader::withdraw_offers() {
  const std::scoped_lock lock(mutex_);
  offers_.clear();
}

void Preloader::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [&] { return !offers_.empty(); })) {
    const std::shared_ptr<const Binary> binary = std::move(offers_.front());
    offers_.pop_front();
    lock.unlock();
    try {
      binary->preload();
    } catch (const std::exception&) {
      return;  // Whoever needs this binary will try again, and report it.
    }
    lock.lock();
  }
}

}  // namespace reperf
