#pragma once

// Keys for the fields of tracepoints. They depend on the recording, so they are not in the table.

#include <map>

#include "analysis/keys/keys.h"
#include "format/tracepoints/tracepoint_format.h"

namespace reperf {

/// Which field a key shows for each event. One key serves all events, so that a sample has no more
/// labels than its own event has fields.
struct TraceFieldChoice {
  /// By the event's name.
  std::map<std::string, TraceField, std::less<>> fields;
  bool is_raw = false;

  /// See `Key::heading_for`.
  [[nodiscard]] std::string heading_for(std::span<const ProfileEvent> events) const;
};

/// A recording's events, with the fields of those that are tracepoints.
struct TraceEvents {
  struct Event {
    std::string name;
    std::vector<TraceField> fields;
  };

  explicit TraceEvents(const Recording& recording);

  /// For [EVENT.]FIELD[/raw], EVENT.* or trace_fields; none for a word that is no field. EVENT is
  /// part of a name, or % and a position. `keys` comes to own them.
  [[nodiscard]] std::vector<Field> keys_for(std::string_view word, SortKeys& keys) const;
  void list_field_names(std::vector<std::string>& names) const;

  std::vector<Event> events;
  /// Every event that can have samples is a tracepoint with fields.
  bool are_all_traced = true;
};

}  // namespace reperf
