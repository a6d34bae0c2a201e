#pragma once

#include "format/files/features/branch_counters.h"
#include "format/tracepoints/tracepoint_text.h"
#include "output/script/script_fields.h"

namespace reperf {

/// How one event's samples are shown, worked out once.
struct EventFormat {
  FieldSet fields;
  /// Whether the call chain follows, a frame on each line.
  bool chained = false;
  /// The name, aligned with the other events' names.
  std::string label;
  /// Null unless it is a tracepoint whose format the recording has.
  const TracepointPrinter* printer = nullptr;
  /// Empty unless they are to be shown.
  BranchCounters counters;
};

/// The formats of all of a recording's events. Any number of threads may use the const members.
class ScriptFormats {
 public:
  /// Catches up with the events that the recording has described so far.
  void update(const Recording& recording, const FieldSelection& selection, bool call_chains);

  const EventFormat& operator[](EventIndex event) const { return formats_[raw(event)]; }
  [[nodiscard]] const std::vector<std::string>& register_names() const { return register_names_; }

 private:
  const TracepointPrinter* printer_for(const EventAttr& attr, ByteOrder order);

  std::vector<EventFormat> formats_;
  std::vector<std::string> register_names_;
  std::optional<TracepointCatalog> tracepoints_;
  std::map<u64, TracepointPrinter> printers_;
};

}  // namespace reperf
