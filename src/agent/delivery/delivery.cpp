#include "agent/delivery/delivery.h"

#include "agent/delivery/sender.h"

namespace reperf {
namespace {

/// How long a receiver that has worked before may hold up the start, and any the end.
constexpr std::chrono::seconds kStartPatience{3};
constexpr std::chrono::seconds kLastChance{5};
/// For all queues, while the disk is full.
constexpr u64 kMostSpoolBytesInMemory = 16 * kMiB;

}  // namespace

struct Delivery::State {
  ~State() { stop.request_stop(); }

  std::stop_source stop;
  std::vector<std::unique_ptr<Sender>> senders;
};

Delivery::Delivery(const DeliveryOptions& options, const Notify& notify)
    : state_(std::make_unique<State>()) {
  const std::stop_token stop = state_->stop.get_token();
  auto receivers = make_receivers(options.receivers, stop);
  if (receivers.empty()) return;

  // Each has its share, so that one that is away takes no room from the others.
  const SpoolPlace place{
      options.spool_directory.empty() ? usual_spool_directory() : options.spool_directory,
      options.spool_bytes / receivers.size(), kMostSpoolBytesInMemory / receivers.size()};
  state_->senders.reserve(receivers.size());
  for (std::unique_ptr<Receiver>& receiver : receivers)
    state_->senders.push_back(std::make_unique<Sender>(std::move(receiver), place, stop, notify));
  const auto patience = Sender::Clock::now() + kStartPatience;
  for (const auto& sender : state_->senders) sender->await_check(patience, options.is_interrupted);
}

Delivery::~Delivery() = default;

void Delivery::submit(const IntervalProfile& interval) {
  for (const auto& sender : state_->senders) sender->submit(interval);
}

std::vector<DeliveryCounts> Delivery::counts() const {
  std::vector<DeliveryCounts> counts;
  counts.reserve(state_->senders.size());
  for (const auto& sender : state_->senders) counts.push_back(sender->counts());
  return counts;
}

void Delivery::finish() {
  const auto deadline = Sender::Clock::now() + kLastChance;
  for (const auto& sender : state_->senders) sender->hurry();
  for (const auto& sender : state_->senders) sender->await_end(deadline);
  state_->stop.request_stop();
  for (const auto& sender : state_->senders) sender->close();
}

}  // namespace reperf
