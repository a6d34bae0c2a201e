#include "agent/delivery/sender.h"

#include <algorithm>
#include <random>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/blocked_signals.h"
#include "base/threads/start_thread.h"

namespace reperf {
namespace {

constexpr std::chrono::milliseconds kInterruptPoll{100};
constexpr std::chrono::milliseconds kFirstBackoff{250};
constexpr std::chrono::milliseconds kLongestBackoff = std::chrono::minutes(1);
constexpr std::chrono::milliseconds kLongestRetryAfter = std::chrono::minutes(10);

/// Between half and all of it, so that a fleet does not come back at one moment.
std::chrono::milliseconds with_jitter(std::chrono::milliseconds pause) {
  return pause - pause * (std::random_device()() % 1000) / 2000;
}

}  // namespace

Sender::Sender(std::unique_ptr<Receiver> receiver, const SpoolPlace& place, std::stop_token stop,
               Notify notify)
    : receiver_(std::move(receiver)),
      address_(printable(receiver_->address())),
      stop_(std::move(stop)),
      notify_(std::move(notify)),
      queue_(place, address_, receiver_->identity(), notify_),
      worked_before_(queue_.has_worked()) {
  counts_.address = receiver_->address();
  if (queue_.size() > 0) {
    notify_(formatted("An earlier run left {} to send to {}.", counted(queue_.size(), "profile"),
                      address_));
  }
  const BlockedSignals blocked;
  thread_ = start_thread([this] { work(); });
}

void Sender::await_check(Clock::time_point patience, const std::function<bool()>& is_interrupted) {
  std::unique_lock lock(mutex_);
  const auto answered = [&] { return checked_ || trouble_; };
  for (bool said = false; !changed_.wait_for(lock, kInterruptPoll, answered);) {
    if (is_interrupted && is_interrupted())
      throw Error(formatted("interrupted while waiting for {}", address_));
    if (Clock::now() < patience || std::exchange(said, true)) continue;
    if (worked_before_) {
      trouble_ = Trouble{Error("there is no answer yet"), true};
    } else {
      notify_(formatted("Waiting for {} to answer.", address_));
    }
  }
  if (trouble_ && !checked_ && !(worked_before_ && trouble_->passes))
    throw Error(trouble_->error.what(), trouble_->error.fix());
  if (trouble_) say_trouble(trouble_->error);
  started_ = true;
}

void Sender::submit(const IntervalProfile& interval) {
  std::vector<std::string> profiles;
  try {
    profiles = receiver_->encode(interval);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    give_up_on(error);
  }
  const std::scoped_lock lock(mutex_);
  for (std::string& bytes : profiles)
    queue_.push(interval_name(interval.start, interval.id), std::move(bytes));
  changed_.notify_all();
}

DeliveryCounts Sender::counts() const {
  const std::scoped_lock lock(mutex_);
  DeliveryCounts counts = counts_;
  counts.dropped += queue_.dropped();
  counts.waiting = queue_.size();
  counts.waiting_bytes = queue_.bytes();
  return counts;
}

void Sender::hurry() {
  const std::scoped_lock lock(mutex_);
  hurried_ = true;
  changed_.notify_all();
}

void Sender::await_end(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return ended_ || queue_.size() == 0; });
}

void Sender::close() {
  if (thread_.joinable()) thread_.join();
  {
    const std::scoped_lock lock(mutex_);
    queue_.close();
  }
  const DeliveryCounts end = counts();
  if (end.dropped > 0)
    notify_(formatted("Dropped {} for {} in all.", counted(end.dropped, "profile"), address_));
  if (end.waiting > 0) {
    notify_(formatted(
        "Left {} for {} in the spool, '{}'.\n  The next agent with that destination and spool "
        "sends what is there.",
        counted(end.waiting, "profile"), address_, printable(queue_.directory())));
  }
}

void Sender::work() {
  std::chrono::milliseconds backoff = kFirstBackoff;
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return !checked_ || queue_.size() > 0; };
  while (!ended_ && changed_.wait(lock, stop_, has_work) && !stop_.stop_requested()) {
    const bool is_last = hurried_;
    const std::optional<Trouble> trouble = attempt(lock);
    if (stop_.stop_requested()) return;
    set_trouble(trouble);
    ended_ = trouble && is_last;
    changed_.notify_all();
    if (!trouble) {
      backoff = kFirstBackoff;
      continue;
    }
    const auto asked =
        std::min<std::chrono::milliseconds>(trouble->retry_after, kLongestRetryAfter);
    changed_.wait_for(lock, stop_, asked + with_jitter(backoff), [&] { return hurried_; });
    backoff = std::min(2 * backoff, kLongestBackoff);
  }
}

std::optional<Sender::Trouble> Sender::attempt(std::unique_lock<std::mutex>& lock) {
  std::optional<Trouble> trouble;
  try {
    check_or_send(lock);
    return std::nullopt;
  } catch (const RejectedProfile& error) {
    if (!lock) lock.lock();
    if (checked_) {
      give_up_on(error);
      queue_.settle();
      return std::nullopt;
    }
    trouble = Trouble{error};
  } catch (const PassingError& error) {
    trouble = Trouble{error, true, error.retry_after()};
  } catch (const Error& error) {
    trouble = Trouble{error};
  } catch (const std::exception& error) {
    trouble = Trouble{Error(error.what())};
  }
  if (!lock) lock.lock();
  ++counts_.failed_attempts;
  queue_.put_back();
  return trouble;
}

void Sender::check_or_send(std::unique_lock<std::mutex>& lock) {
  if (!checked_) {
    lock.unlock();
    receiver_->check();
    lock.lock();
    checked_ = true;
    queue_.set_worked();
  } else if (const std::optional<SpoolQueue::Taken> profile = queue_.take()) {
    lock.unlock();
    receiver_->send(profile->name, profile->fd.get());
    lock.lock();
    ++counts_.sent;
    last_given_up_.clear();
    queue_.settle();
  }
}

void Sender::set_trouble(std::optional<Trouble> trouble) {
  // A server that comes back only to refuse us needs another fix than one that is away.
  const bool is_new = trouble && (!trouble_ || trouble_->passes != trouble->passes);
  if (started_ && is_new) say_trouble(trouble->error);
  if (started_ && trouble_ && !trouble) notify_(formatted("{} takes profiles again.", address_));
  trouble_ = std::move(trouble);
}

void Sender::say_trouble(const Error& error) const {
  notify_(trouble_note(error, formatted("Profiles for {} wait in the spool.", address_)));
}

void Sender::give_up_on(const Error& error) {
  ++counts_.dropped;
  if (std::exchange(last_given_up_, error.what()) != error.what())
    notify_(trouble_note(error, formatted("That profile for {} is dropped.", address_)));
}

}  // namespace reperf
