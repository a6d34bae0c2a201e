#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/kvm/kvm_analysis.h"
#include "cli/commands/kvm/kvm_counter_watch.h"

namespace reperf {
namespace {

constexpr std::string_view kOptionsForCounters =
    "counters by vcpu json csv stdio display prometheus pid vm name all-cpus qmp";

/// Whether to read counters, and the first option given that would then have no effect.
struct CounterChoice {
  bool wanted = false;
  std::string tracing_option;
};

OptionTable noting_tracing_options(OptionTable table, std::string& first_given) {
  for (Option& option : table) {
    const Spelling spelling(option.names);
    if (is_one_of(spelling.name, kOptionsForCounters)) continue;
    option.apply = [&first_given, shown = spelling.shown(),
                    apply = std::move(option.apply)](std::string_view value) {
      if (first_given.empty()) first_given = shown;
      apply(value);
    };
  }
  return table;
}

}  // namespace

Command kvm_stat_live_command(const KvmContext& context) {
  const auto analysis = std::make_shared<KvmAnalysis>();
  const auto targets = std::make_shared<TargetOptions>(context);
  const auto counters = std::make_shared<CounterChoice>();
  analysis->spans.set_default_interval(Milliseconds(1000));
  const OptionTable options =
      OptionTable{flag("counters", "Read KVM's and the scheduler's counters, and trace nothing",
                       counters->wanted)} +
      analysis->options() + analysis->live_options(context, *targets) +
      without(targets->target_options(), "for-each-cgroup");
  return {.usage = "[OPTIONS] [[--] COMMAND...]",
          .description =
              "Shows why guests exit, and for how long, as they run. It watches all VMs unless "
              "told otherwise.",
          .options = noting_tracing_options(options, counters->tracing_option),
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) {
            if (counters->wanted && !counters->tracing_option.empty()) {
              throw Error(formatted("{} is for tracing, and does not go with --counters",
                                    counters->tracing_option),
                          "Leave out one of them.");
            }
            if (counters->wanted && analysis->rows() != KvmRows::keys)
              throw Error("counters know neither devices nor a guest's code",
                          "Write --by vm or --by vcpu.");
            const Target target = targets->target(call.operands, true, "kvm stat live");
            return counters->wanted ? watch_vm_counters(analysis->spans, analysis->qmp(), target)
                                    : analysis->watch(*targets, target);
          }};
}

}  // namespace reperf
