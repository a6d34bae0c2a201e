#include "cli/commands.h"

#include <array>

#include "base/formatted.h"
#include "base/text.h"
#include "capture/workload.h"
#include "cli/console.h"

namespace reperf {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Arguments&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"stat", "Count events", run_stat},
    {"record", "Sample events into a perf.data file", run_record},
    {"report", "Show where a recording's samples fell", run_report},
    {"script", "List a recording's samples in time order", run_script},
    {"export", "Turn a recording into a web page or another tool's input", run_export},
    {"top", "Show where the time goes right now", run_top},
    {"annotate", "Show the samples of each instruction", run_annotate},
    {"diff", "Compare two recordings", run_diff},
    {"kvm", "Show why KVM guests exit, and what they run", run_kvm},
    {"latency", "Measure the time between two tracepoints", run_latency},
    {"evlist", "List a recording's events", run_evlist},
    {"buildid-list", "List a recording's build ids", run_buildid_list},
    {"buildid-cache", "Manage the copies of recorded binaries", run_buildid_cache},
    {"archive", "Pack a recording with its symbols", run_archive},
    {"inject", "Add build ids or JIT symbols to a recording", run_inject},
    {"list", "Show the events that this machine has", run_list},
    {"test", "Check that counting and sampling work here", run_test},
});

constexpr std::string_view kPerfOnlyCommands =
    "bench c2c config daemon data ftrace "
    "iostat "
    "kallsyms kmem kwork lock mem probe sched timechart trace";

std::string overview() {
  std::string text = "Usage: reperf COMMAND [OPTIONS]\n\n";
  for (const Command& command : kCommands)
    text += formatted("  {:<14}{}\n", command.name, command.summary);
  return text + "\n'reperf COMMAND --help' lists a command's options.\n";
}

const Command& find_command(std::string_view name) {
  std::vector<std::string> names;
  for (const Command& command : kCommands) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  const std::string choices = formatted("The commands are {}.", join(names, ", "));
  if (is_one_of(name, kPerfOnlyCommands)) {
    throw Error(formatted("reperf does not have perf's command '{}'", name), choices);
  }
  throw Error(formatted("unknown command '{}'", printable(name)), suggest(name, names) + choices);
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) {
    print_status(overview());
    return 1;
  }
  const std::string& name = arguments[0];
  if (name == "version" || name == "--version" || name == "-v") {
    print(formatted("reperf version {}\n", REPERF_VERSION));
    return 0;
  }
  if (name == "help" || name == "--help" || name == "-h") {
    if (arguments.size() > 1) return find_command(arguments[1]).run({"--help"});
    print(overview());
    return 0;
  }
  return find_command(name).run({arguments.begin() + 1, arguments.end()});
}

}  // namespace

int run_command_line(const Arguments& arguments) {
  try {
    return dispatch(arguments);
  } catch (const HelpShown&) {
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const CannotRun& error) {
    print_error(error);
    return error.status();
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::bad_alloc&) {
    print_error(Error("out of memory", "Raise the limit (ulimit -v), or use fewer --jobs."));
  } catch (const std::system_error& error) {
    print_error(Error(error.what()));
  }
  return 1;
}

}  // namespace reperf
