#pragma once

#include "history/task_history.h"

namespace reperf {

/// Feeds a TaskHistory with the records that a recorder drains, and keeps it from growing.
class HistoryFeed {
 public:
  /// `events` are those of the records, and must outlive the feed.
  HistoryFeed(const Recording& capture, const EventList& events, WritesState writes_state)
      : events_(events), history_(capture, {}, writes_state) {}

  /// For any record but a sample.
  void add(const Record& record);

  /// Call after each pass over all rings. No later record is older than the pass before this one.
  /// Returns whether the history has forgotten anything, which may include binaries.
  bool end_round();

  /// Every change up to this time has been applied.
  [[nodiscard]] Timestamp settled_until() const { return settled_until_; }
  TaskHistory& history() { return history_; }
  [[nodiscard]] const TaskHistory& history() const { return history_; }

 private:
  const EventList& events_;
  TaskHistory history_;
  Position position_{};
  Timestamp latest_{};
  Timestamp latest_of_last_round_{};
  Timestamp settled_until_{};
};

}  // namespace reperf
