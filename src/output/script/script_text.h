#pragma once

#include "base/text_buffer.h"
#include "output/script/script_fields.h"
#include "reading/samples/sample_filter.h"
#include "reading/samples/sample_reader.h"
#include "reading/session/session.h"

namespace reperf {

struct ScriptOptions {
  FieldSelection fields;
  SampleFilter filter;
  bool nanoseconds = false;
  bool call_chains = true;
  ChainOptions chains;
  bool show_mmap_events = false;
  bool show_task_events = false;
  bool show_switch_events = false;
  bool show_lost_events = false;
  bool show_namespace_events = false;
  bool show_cgroup_events = false;

  [[nodiscard]] bool shows_field(ScriptField field, const EventList& events) const;
  /// Whether any event's lines will show or be chosen by a function's name.
  [[nodiscard]] bool needs_symbols(const EventList& events) const;
};

/// The text of `perf script`: every sample in time order.
void write_script(const Sink& sink, Session& session, const ScriptOptions& options);

}  // namespace reperf
