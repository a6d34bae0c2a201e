#include "cli/commands/commands.h"
#include "cli/commands/kvm/exit_events.h"
#include "cli/commands/kvm/kvm_analysis.h"
#include "cli/commands/kvm/qmp_options.h"
#include "cli/commands/recording/record.h"

namespace reperf {
namespace {

Command kvm_stat_record_command(const KvmContext& context) {
  struct Request {
    bool breakdown = false;
    std::string tracepoints;
  };
  const auto request = std::make_shared<Request>();
  const auto events = [request](const Tracefs& tracefs) {
    using enum KvmEvent;
    std::vector<KvmQuestion> questions;
    for (const KvmEvent event : {vmexit, mmio, ioport, msr, hcall})
      questions.push_back({.event = event, .breakdown = request->breakdown});
    return request->tracepoints = exit_tracepoints(tracefs, questions);
  };
  const auto qmp = std::make_shared<QmpOptions>();
  // Tracepoints fire in the host, whatever the options say of guests.
  Command command = preset_record_command(
      {.under_kvm = true,
       .verbose = context.verbose,
       .guest_files = context.guest_files,
       .output = context.output},
      {.events = events,
       .review = explain_missing_exits,
       .name = "kvm stat record",
       .description =
           "Records KVM's exits. With -g it also samples the host, to show what it does for them.",
       .options = OptionTable{flag("breakdown", "Also record what 'report --breakdown' needs",
                                   request->breakdown)} +
                  qmp->options(),
       .adjust = [=](RecordOptions& options) {
         complete_exit_capture(options, request->tracepoints);
         qmp->adjust(options);
       }});
  command.run = [qmp, record = std::move(command.run)](const Invocation& call) {
    const int status = record(call);
    qmp->conclude();
    return status;
  };
  return command;
}

Command kvm_stat_report_command(const KvmContext& context) {
  const auto analysis = std::make_shared<KvmAnalysis>();
  const auto input = std::make_shared<InputOptions>(context);
  return {.description = "Shows why guests exited in a recording, and for how long.",
          .options = analysis->options() + analysis->report_options(*input),
          .run = [=](const Invocation&) { return analysis->report(*input); }};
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
