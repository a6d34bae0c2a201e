#include "capture/recording/history_feed.h"

namespace reperf {

void HistoryFeed::add(const Record& record) {
  const Timestamp time = record.from_kernel() ? events_.stamp_of(record).time : Timestamp{};
  latest_ = std::max(latest_, time);
  history_.add(record, {time, position_});
  position_ = position_ + record.size();
}

void HistoryFeed::end_round() {
  settled_until_ = std::exchange(latest_of_last_round_, latest_);
  const RecordTime horizon{settled_until_, position_};
  history_.advance(horizon);
  history_.forget_if_due(horizon);
}

}  // namespace reperf
