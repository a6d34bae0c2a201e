#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "agent/delivery/spool_queue.h"
#include "agent/receivers/receiver.h"

namespace reperf {

/// One receiver with its queue, and the thread that checks the one and empties the other.
class Sender {
 public:
  using Clock = std::chrono::steady_clock;

  /// `stop` is that of the receiver. It must be requested before `close`, and before the end.
  Sender(std::unique_ptr<Receiver> receiver, const SpoolPlace& place, std::stop_token stop,
         Notify notify);

  /// Throws if the check fails, unless the receiver has worked before and is only away. For such a
  /// one it waits no longer than `patience`.
  void await_check(Clock::time_point patience, const std::function<bool()>& is_interrupted);
  void submit(const IntervalProfile& interval);
  [[nodiscard]] DeliveryCounts counts() const;

  /// Cuts the pause short. The next attempt that fails is the last.
  void hurry();
  void await_end(Clock::time_point deadline);
  /// Says what was dropped and what stays.
  void close();

 private:
  struct Trouble {
    Error error;
    bool passes = false;
    std::chrono::seconds retry_after{};
  };

  void work();
  /// Checks the receiver, or once that has passed sends a profile. Unlocks meanwhile.
  std::optional<Trouble> attempt(std::unique_lock<std::mutex>& lock);
  void check_or_send(std::unique_lock<std::mutex>& lock);
  void set_trouble(std::optional<Trouble> trouble);
  void say_trouble(const Error& error) const;
  /// Counts a profile that can never be sent.
  void give_up_on(const Error& error);

  const std::unique_ptr<Receiver> receiver_;
  const std::string address_;
  const std::stop_token stop_;
  const Notify notify_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  SpoolQueue queue_;
  const bool worked_before_;
  /// Its `dropped` leaves out the queue's.
  DeliveryCounts counts_;
  /// Why the last attempt failed.
  std::optional<Trouble> trouble_;
  bool checked_ = false;
  /// Until `await_check` has returned, trouble is thrown and not said.
  bool started_ = false;
  bool hurried_ = false;
  bool ended_ = false;
  std::string last_given_up_;
  std::jthread thread_;
};

}  // namespace reperf
