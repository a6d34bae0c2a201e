#include "cli/commands/kvm/kvm_analysis.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "cli/commands/kvm/device_options.h"
#include "cli/commands/kvm/exit_events.h"
#include "cli/shared/running/sampling_options.h"
#include "cli/shared/vm_options.h"

namespace reperf {
namespace {

struct KvmGrouping {
  SpanGrouping tables = SpanGrouping::none;
  KvmRows rows = KvmRows::keys;

  bool operator==(const KvmGrouping&) const = default;
};

constexpr auto kKvmGroupings = word_table<KvmGrouping>(
    "grouping", {{"vm", {SpanGrouping::process}},
                 {"vcpu", {SpanGrouping::thread}},
                 {"device", {SpanGrouping::none, KvmRows::device}},
                 {"guest-function", {SpanGrouping::none, KvmRows::guest_function}},
                 {"process", {SpanGrouping::process}},
                 {"thread", {SpanGrouping::thread}}});

std::string_view timed_by(const KvmQuestion& question) {
  if (question.timing == KvmTiming::guest)
    return "Time that a guest ran, by the exit that ended it.";
  constexpr auto kTimed = std::to_array<std::string_view>(
      {"Time from a guest's exit to its next entry.",
       "Time of a guest's accesses to device memory.", "Time of a guest's accesses to I/O ports.",
       "Time of a guest's accesses to MSRs.", "Time of a guest's hypercalls."});
  return kTimed[raw(question.event)];
}

}  // namespace

OptionTable KvmAnalysis::options() {
  return OptionTable{
             valued("event", "KIND", "vmexit (default), mmio, ioport, msr or hcall",
                    [this](std::string_view name) { question_.event = parse_kvm_event(name); }),
             flag("breakdown", "Split the time into KVM, the monitor, waiting for a CPU and sleep",
                  question_.breakdown),
             valued("by", "WORDS",
                    "A table for each vm or vcpu; a row for each device or guest-function",
                    [this](std::string_view list) {
                      for (const std::string_view word : split(list, ",")) add_grouping(word);
                      if (split(list, ",").empty()) add_grouping(list);
                    }),
             devices_option(question_.devices),
             flag("guest-time", "Time the guest's run before each exit, not its handling",
                  spans.style().guest_time)} +
         without(spans.table_options(), "by");
}

OptionTable KvmAnalysis::report_options(InputOptions& input) {
  VmChoice& vms = spans.filter().vms;
  return OptionTable{pids_or_vms_option("p,pid", "Only these VMs, by pid or name", vms),
                     vm_option("Only these VMs, by name or pid", vms), input.jobs_option()} +
         input.input_options() + without(spans.stacks().options(), "call-graph") +
         input.stack_symbol_options() + noting_use(input.guest_options(), names_guest_code_);
}

OptionTable KvmAnalysis::live_options(const KvmContext& context, TargetOptions& targets) {
  live_symbols_.guests = context.guest_files;
  return spans.live_options() + spans.stacks().options() + qmp_.options() +
         OptionTable{maps_timeout_option(maps_timeout_)} +
         noting_use(guest_file_options(live_symbols_.guests) + targets.guest_memory_options(),
                    names_guest_code_);
}

void KvmAnalysis::add_grouping(std::string_view word) {
  const auto [tables, rows] = kKvmGroupings.parse(word);
  if (rows == KvmRows::keys) return spans.set_grouping(tables);
  if (question_.rows != KvmRows::keys && question_.rows != rows)
    throw Error("rows are either devices or a guest's functions",
                "For the code that accesses each device: --event=mmio --by guest-function");
  question_.rows = rows;
}

void KvmAnalysis::settle() {
  SpanStyle& style = spans.style();
  const KvmEvent event = question_.event;
  const KvmRows rows = question_.rows;
  question_.timing = style.guest_time ? KvmTiming::guest : KvmTiming::handling;
  question_.stacks = spans.stacks().wanted();
  const bool of_accesses = event == KvmEvent::mmio || event == KvmEvent::ioport;
  if (style.guest_time && event != KvmEvent::vmexit)
    throw Error("--guest-time goes only with exits", "Leave out --event.");
  if (style.guest_time && (question_.breakdown || question_.stacks || rows == KvmRows::device))
    throw Error("while a guest runs, the host does nothing for it",
                "With --guest-time, leave out --breakdown, -g, -o and --by device.");
  if (rows == KvmRows::device && event != KvmEvent::vmexit && !of_accesses)
    throw Error(formatted("--event={} reaches no device", kvm_event_name(event)),
                "Leave out --event or --by device.");
  const bool shows_devices =
      of_accesses || rows == KvmRows::device ||
      (question_.stacks && event == KvmEvent::vmexit && rows == KvmRows::keys);
  if ((qmp_.given() || !question_.devices.empty()) && !shows_devices)
    throw Error("this table has no devices to name",
                "Add --by device, --event=mmio or --event=ioport.");
  if (names_guest_code_ && rows != KvmRows::guest_function)
    throw Error("this table has no code of guests to name", "Add --by guest-function.");
  style.of_devices = of_accesses && rows == KvmRows::keys;
  style.of_exits = event == KvmEvent::vmexit && rows == KvmRows::keys && !style.guest_time;
  style.row_label = rows == KvmRows::keys     ? "reason"
                    : rows == KvmRows::device ? "device"
                                              : "function";
  style.timed = timed_by(question_);
}

SpanRules KvmAnalysis::rules_for(const Recording& recording) {
  // The text for one of perf's recordings is perf's own, to the byte.
  spans.style().splits_faults = has_monitor_exits(recording);
  SpanRules rules = kvm_rules(recording, question_);
  if (spans.stacks().prints() && !rules.takes(SpanAction::sample))
    throw Error(formatted("'{}' has no samples of the host", recording.name),
                "Record with 'reperf kvm stat record -g'.");
  return rules;
}

SpanAnalysis KvmAnalysis::span_analysis() {
  return {.rules = [this](const Recording& recording) { return rules_for(recording); },
          .review = explain_missing_exits};
}

int KvmAnalysis::report(InputOptions& input) {
  settle();
  if (input.names_stack_symbols() && !question_.stacks)
    throw Error("--symfs, --kallsyms and --vmlinux name the host's stacks", "Add -g or -o.");
  SpanAnalysis analysis = span_analysis();
  analysis.check = [this](const Session& session) { check_device_vms(question_.devices, session); };
  return spans.report(input, analysis);
}

int KvmAnalysis::watch(TargetOptions& targets, const Target& target) {
  settle();
  const std::string tracepoints = exit_tracepoints(targets.sources().tracefs, {&question_, 1});
  targets.add_events(tracepoints);
  SpanAnalysis analysis = span_analysis();
  analysis.symbols = live_symbols_;
  analysis.adjust = [&](CaptureOptions& capture) {
    complete_exit_capture(capture, tracepoints);
    capture.sampling.synthesis.maps_timeout = maps_timeout_;
    qmp_.adjust(capture);
  };
  const std::string metric = formatted(
      "reperf_kvm_{}", spans.style().guest_time ? "guest" : kvm_event_name(question_.event));
  analysis.metric = metric;
  const int status = spans.watch(targets, target, analysis);
  qmp_.conclude();
  return status;
}

}  // namespace reperf
