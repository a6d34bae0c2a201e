#include "cli/commands/commands.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/syntax/manual.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyCommands = "bench daemon ftrace iostat kmem kwork timechart";

std::function<Command()> outside_kvm(Command (*make)(const KvmContext&)) {
  return [make] { return make({}); };
}

}  // namespace

std::vector<Subcommand> top_level_commands() {
  return {
      {"stat", "Count events", outside_kvm(stat_command)},
      {"record", "Sample events into a perf.data file", outside_kvm(record_command)},
      {"report", "Show where a recording's samples fell", outside_kvm(report_command)},
      {"script", "List a recording's samples in time order", script_command},
      {"export", "Turn a recording into a web page or another tool's input",
       outside_kvm(export_command)},
      {"top", "Show where the time goes right now", outside_kvm(top_command)},
      {"annotate", "Show the samples of each instruction", annotate_command},
      {"diff", "Compare two recordings", outside_kvm(diff_command)},
      {"compare", "Run commands in turns, and say which is faster", compare_command},
      {"mem", "Show which memory accesses are slow", mem_command},
      {"c2c", "Show which cache lines cores contend for", c2c_command},
      {"kvm", "Show why KVM guests exit, and what they run", kvm_command},
      {"latency", "Measure the time between two tracepoints", latency_command},
      {"sched", "Show how long threads wait for a CPU, and who held it", sched_command},
      {"trace", "List or sum up system calls", trace_command},
      {"lock", "Show which locks are waited for", lock_command},
      {"probe", "Add, list and delete probes on functions", probe_command},
      {"agent", "Profile a machine without end, for a store or a server", agent_command},
      {"fleet", "Show what many hosts did, from the store of their agents", fleet_command},
      {"data", "Convert a recording to JSON", data_command},
      {"evlist", "List a recording's events", evlist_command},
      {"buildid-list", "List a recording's build ids", outside_kvm(buildid_list_command)},
      {"buildid-cache", "Manage the copies of recorded binaries", buildid_cache_command},
      {"archive", "Pack a recording with its symbols", archive_command},
      {"inject", "Add build ids or JIT symbols to a recording", inject_command},
      {"kallsyms", "Look up symbols of the running kernel", kallsyms_command},
      {"list", "Show the events that this machine has", list_command},
      {"config", "Show or change the settings in ~/.perfconfig", config_command},
      {"test", "Check that counting and sampling work here", test_command},
      {"help", "", help_command},
      {"version", "", version_command},
  };
}

Subcommand top_level_command(std::string_view name) {
  const std::vector<Subcommand> commands = top_level_commands();
  if (const Subcommand* command = find_subcommand(commands, name)) return *command;
  const std::vector<std::string> names = listed_names(commands);
  const std::string choices = formatted("The commands are {}.", join(names, ", "));
  if (is_one_of(name, kPerfOnlyCommands))
    throw Error(formatted("reperf does not have perf's command '{}'", name), choices);
  throw Error(formatted("unknown command '{}'", printable(name)), suggest(name, names) + choices);
}

}  // namespace reperf
