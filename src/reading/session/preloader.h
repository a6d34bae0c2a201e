#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "symbols/binary.h"

namespace reperf {

/// Loads symbols on cores that would otherwise idle while one thread skims the recording.
/// Destroying it drops the offers that no thread has started on.
class Preloader {
 public:
  explicit Preloader(unsigned max_threads) : max_threads_(max_threads) {}
  ~Preloader() { withdraw_offers(); }

  void offer(const Binary& binary);
  void withdraw_offers();

 private:
  void work(const std::stop_token& stop);

  unsigned max_threads_;
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<std::shared_ptr<const Binary>> offers_;
  std::vector<std::jthread> threads_;
};

}  // namespace reperf
