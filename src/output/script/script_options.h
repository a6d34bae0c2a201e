#pragma once

#include "output/script/fields/time_text.h"
#include "output/script/script_fields.h"
#include "reading/samples/address_filter.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

struct ScriptOptions {
  FieldSelection fields;
  SampleFilter filter;
  AddressFilter addresses;
  bool nanoseconds = false;
  TimeBase time_base = TimeBase::clock;
  /// The narrow columns of ftrace's latency format.
  bool latency_format = false;
  bool show_kernel_path = false;
  bool call_chains = true;
  ChainOptions chains;
  /// A chain ends with the first of these.
  NameSet last_functions;
  /// Whether a deferred user chain is shown with its samples, or where the kernel wrote it.
  bool merges_chains = true;
  /// Of the instructions between branches; 0 for all.
  size_t most_blocks = 0;
  bool show_mmap_events = false;
  bool show_task_events = false;
  bool show_switch_events = false;
  bool show_lost_events = false;
  bool show_namespace_events = false;
  bool show_cgroup_events = false;
  bool show_bpf_events = false;
  bool show_text_poke_events = false;
  /// Round markers have no time, so this puts all lines in the order of the file.
  bool show_round_events = false;

  /// For records other than samples.
  [[nodiscard]] bool shows(RecordType type) const;
  [[nodiscard]] bool shows_any(FieldSet wanted, const EventList& events) const;
  /// Whether any event's lines will show or be chosen by a function's name.
  [[nodiscard]] bool needs_symbols(const EventList& events) const;
};

}  // namespace reperf
