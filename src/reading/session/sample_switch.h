#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/records/events/event_list.h"
#include "history/record_time.h"

namespace reperf {

/// The events of perf's --switch-on and --switch-off, by name.
struct SwitchOptions {
  std::optional<std::string> on;
  std::optional<std::string> off;
  /// The samples that flip the switch count too.
  bool shows_flips = false;

  [[nodiscard]] bool any() const { return on || off; }
};

/// Which samples lie between one of an event that switches on and one of an event that switches
/// off. There is one switch for all threads, and one event may be both.
///
/// Like the task history, it turns the skim's records into a lookup by time, so that workers still
/// need no order. Any number of threads may use `shows` while none uses the others.
class SampleSwitch {
 public:
  /// Throws if a name is not that of an event.
  SampleSwitch(const SwitchOptions& options, const EventList& events);

  /// Takes the samples of all events, in any order.
  void note(const RecordedEvent& event, RecordTime moment) {
    if (event.index == on_ || event.index == off_) queued_.emplace_back(moment, event.index);
  }
  /// Settles the time before `horizon`.
  void advance(RecordTime horizon);
  void forget_before(RecordTime moment) { states_.forget_before(moment); }

  [[nodiscard]] bool shows(RecordTime sample) const;
  /// Whether it has flipped after `from` and before `until`.
  [[nodiscard]] bool flips_between(Timestamp from, Timestamp until) const;
  /// A warning that includes its fix; empty unless the switch never went on.
  [[nodiscard]] std::string problem(const EventList& events) const;

 private:
  std::optional<EventIndex> on_;
  std::optional<EventIndex> off_;
  bool shows_flips_;
  std::vector<std::pair<RecordTime, EventIndex>> queued_;
  History<bool> states_;
};

}  // namespace reperf
