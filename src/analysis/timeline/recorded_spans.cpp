#include "analysis/timeline/recorded_spans.h"

#include "analysis/spans/rules/kvm_architectures.h"
#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/spans/rules/latency_rules.h"
#include "analysis/syscalls/call_events.h"
#include "analysis/syscalls/syscall_keys.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// What follows from the name of an event that may begin a call.
struct CallEnding {
  std::string_view called;
  /// The event that would end it; empty if there can be none.
  std::string event;
};

/// For uprobe:BINARY:FUNCTION and GROUP:FUNCTION.
CallEnding end_of_probed_call(std::string_view begin) {
  std::string_view called = begin;
  if (take_until(called, ':') == "uprobe") take_until(called, ':');
  return {called, return_probe_of(begin)};
}

CallEnding end_of_named_syscall(std::string_view begin) {
  if (!strip_start(begin, kPathTracepoint)) return {};
  return {begin, formatted("syscalls:sys_exit_{}", begin)};
}

/// One rule set for all the calls that have an event at each end. Unset if there are none.
std::optional<SpanRules> named_call_rules(const Recording& recording,
                                          CallEnding (*ending)(std::string_view)) {
  const TracepointCatalog catalog(recording.features.tracing_data);
  SpanRuleBuilder rules(recording);
  // A probe's event has the name that the user typed, and its tracepoint one that was made up.
  std::map<std::string, std::string> tracepoints;
  for (const RecordedEvent& event : recording.events) {
    const TracepointFormat* format = catalog.of_event(event.attr);
    if (format == nullptr) continue;
    const std::string tracepoint = format->full_name();
    if (rules.find(tracepoint) != nullptr) tracepoints[event.name] = tracepoint;
  }
  NameTable names;
  const u8 namer = rules.next_namer();
  for (const auto& [event, tracepoint] : tracepoints) {
    const CallEnding call = ending(event);
    if (call.event.empty() || !tracepoints.contains(call.event)) continue;
    const SpanKey key{namer, names.size()};
    names[key.value] = printable(call.called);
    rules.on(tracepoint, {SpanAction::begin, [key](Bytes) { return key; }});
    rules.on(tracepoints.at(call.event), {SpanAction::end});
  }
  if (names.empty()) return std::nullopt;
  rules.add_names(std::move(names));
  return rules.finish({});
}

}  // namespace

std::vector<RecordedSpans> recorded_spans(const Recording& recording) {
  std::vector<RecordedSpans> found;
  const auto add = [&](const char* track, SpanRules rules) -> RecordedSpans& {
    note_cpus(rules);
    found.push_back({track, std::move(rules)});
    return found.back();
  };
  const SpanRuleBuilder tracepoints(recording);
  if (tracepoints.field(kSyscallEntry, "id") && tracepoints.find(kSyscallExit) != nullptr) {
    add("system calls",
        latency_rules(recording, {std::string(kSyscallEntry), std::string(kSyscallExit), "id"}))
        .rename = syscall_row_namer(recording);
  } else if (auto rules = named_call_rules(recording, end_of_named_syscall)) {
    add("system calls", std::move(*rules));
  }
  if (auto rules = named_call_rules(recording, end_of_probed_call))
    add("calls", std::move(*rules)).rules.nests = true;
  // The rules for stacks tell which device an exit was for.
  if (find_kvm_architecture(tracepoints) != nullptr)
    add("KVM exits", kvm_rules(recording, {.stacks = true}));
  return found;
}

}  // namespace reperf
