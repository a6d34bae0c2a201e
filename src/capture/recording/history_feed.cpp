#include "capture/recording/history_feed.h"

namespace reperf {

void HistoryFeed::add(const Record& record) {
  const Timestamp time = record.from_kernel() ? events_.stamp_of(record).time : Timestamp{};
  latest_ = std::max(latest_, time);
  history_.add(record, {time, position_});
  position_ = position_ + record.size();
}

bool HistoryFeed::end_round() {
  const u64 generation = history_.generation();
  settled_until_ = std::exchange(latest_of_last_round_, latest_);
  const RecordTime horizon{settled_until_, position_};
  history_.advance(horizon);
  history_.forget_if_due(horizon);
  return history_.generation() != generation;
}

}  // namespace reperf
