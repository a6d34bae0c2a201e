#include <unistd.h>
#include "analysis/spans/rules/kvm_rules.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/shared/spans/span_options.h"

namespace reperf {
namespace {

/// Those of the analyses' tracepoints that this kernel has, for -e.
std::string available_tracepoints(const Tracefs& tracefs, std::initializer_list<KvmEvent> events) {
  std::vector<std::string> found;
  for (const KvmEvent event : events) {
    for (std::string_view name : kvm_tracepoints(event)) {
      const std::string_view system = take_until(name, ':');
      for (std::string& tracepoint : tracefs.find(system, name)) {
        if (std::find(found.begin(), found.end(), tracepoint) == found.end())
          found.push_back(std::move(tracepoint));
      }
    }
  }
  if (std::any_of(found.begin(), found.end(), is_kvm_exit)) return join(found, ",");
  throw Error("this kernel has no KVM, or none with tracepoints for exits",
              "Run this on the host, not in a guest, and load KVM there: sudo modprobe kvm_intel "
              "(or kvm_amd, or kvm).");
}

void explain_missing_exits(const std::map<std::string, u64>& samples) {
  u64 others = 0;
  for (const auto& [event, count] : samples) {
    if (is_kvm_exit(event) && count > 0) return;
    if (event.starts_with("kvm")) others += count;
  }
  print_note(others > 0 ? "KVM was busy but gave no exit events: its backend emulates guests, as "
                          "PVM's may. Only hardware virtualization can be measured."
                        : "KVM gave no exit events: either no guest ran in the target, or this "
                          "KVM's backend emulates guests and has no exits. Use -a for all VMs.");
}

class KvmAnalysis {
 public:
  OptionTable options() {
    return OptionTable{valued("event", "KIND", "vmexit (default), mmio, ioport, msr or hcall",
                              [this](std::string_view name) { event = parse_kvm_event(name); }),
                       flag("guest-time", "Time the guest's run before each exit, not its handling",
                            spans.style().guest_time)} +
           spans.table_options();
  }

  SpanCommand::MakeRules rules() {
    const bool guest_time = spans.style().guest_time;
    if (guest_time && event != KvmEvent::vmexit)
      throw Error("--guest-time goes only with exits", "Leave out --event.");
    return [this, guest_time](const Recording& recording) {
      return kvm_rules(recording, event, guest_time ? KvmTiming::guest : KvmTiming::handling);
    };
  }

  SpanCommand spans{true};
  KvmEvent event = KvmEvent::vmexit;
};

Command kvm_stat_record_command(const KvmContext& context) {
  const auto events = [](const Tracefs& tracefs) {
    using enum KvmEvent;
    return available_tracepoints(tracefs, {vmexit, mmio, ioport, msr, hcall});
  };
  // Tracepoints fire in the host, whatever the options say of guests.
  return preset_record_command({.verbose = context.verbose, .output = context.output},
                               {events, explain_missing_exits});
}

Command kvm_stat_report_command(const KvmContext& context) {
  const auto analysis = std::make_shared<KvmAnalysis>();
  const auto input = std::make_shared<InputOptions>(context);
  return {.description = "Shows why guests exited in a recording, and for how long.",
          .options = analysis->options() +
                     OptionTable{ids_option("p,pid", "PIDS", "Only these VMs",
                                            analysis->spans.filter().pids),
                                 input->jobs_option()} +
                     input->input_options(),
          .run = [=](const Invocation&) {
            return analysis->spans.report(*input, analysis->rules(), explain_missing_exits);
          }};
}

int run_kvm_stat_live(KvmAnalysis& analysis, TargetOptions& targets, Arguments command) {
  targets.add_events(available_tracepoints(targets.sources().tracefs, {analysis.event}));
  const std::string metric =
      formatted("reperf_kvm_{}",
                analysis.spans.style().guest_time ? "guest" : kvm_event_name(analysis.event));
  return analysis.spans.watch(targets, targets.target(std::move(command), true, "kvm stat live"),
                              metric, analysis.rules(), explain_missing_exits);
}

Command kvm_stat_live_command(const KvmContext& context) {
  const auto analysis = std::make_shared<KvmAnalysis>();
  const auto targets = std::make_shared<TargetOptions>(context.verbose);
  analysis->spans.set_default_interval(Milliseconds(1000));
  return {.usage = "[OPTIONS] [[--] COMMAND...]",
          .description =
              "Shows why guests exit, and for how long, as they run. It watches all VMs unless "
              "told otherwise.",
          .options = analysis->options() + analysis->spans.live_options() +
                     without(targets->target_options(), "for-each-cgroup"),
          .refused = "proc-map-timeout",
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) {
            return run_kvm_stat_live(*analysis, *targets, call.operands);
          }};
}

}  // namespace

/// As in perf, this is plain `stat` unless one of its own subcommands comes first.
Command kvm_stat_command(const KvmContext& context) {
  Command command = stat_command(context);
  command.usage = "record|report|live [OPTIONS]";
  command.description =
      "Each takes --help. With other words, this is 'reperf stat', with these options.";
  for (Subcommand& plain : command.subcommands) plain.summary = {};
  command.subcommands.insert(
      command.subcommands.begin(),
      {{"record", "Record KVM's exits", [=] { return kvm_stat_record_command(context); }, true},
       {"report", "Show why guests exited", [=] { return kvm_stat_report_command(context); }, true},
       {"live", "Show why guests exit right now", [=] { return kvm_stat_live_command(context); }}});
  const auto has_options = std::make_shared<bool>(false);
  command.options = noting_use(std::move(command.options), *has_options);
  command.run = [has_options, count = std::move(command.run)](const Invocation& call) {
    if (!*has_options && call.operands.empty())
      throw Error("kvm stat needs a command", "Its commands are record, report, live.");
    return count(call);
  };
  return command;
}

}  // namespace reperf
