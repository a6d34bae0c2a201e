#include "cli/syntax/commands.h"

#include <array>

#include "base/formatted.h"
#include "base/replacing_file.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "capture/run/workload.h"
#include "cli/shared/console.h"
#include "cli/syntax/manual.h"
#include "symbols/tables/disassembler.h"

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

constexpr auto kSubcommands = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"stat report", "Show the counts that stat record kept"},
    {"kvm record", "Sample hosts and guests"},
    {"kvm report", "Show where their samples fell"},
    {"kvm top", "Show where their time goes right now"},
    {"kvm stat record", "Record KVM's exits"},
    {"kvm stat report", "Show why guests exited"},
    {"kvm stat live", "Show why guests exit right now"},
});

std::vector<ManualEntry> manual_entries() {
  std::vector<ManualEntry> entries;
  const auto add = [&](std::string_view name, std::string_view purpose) {
    const auto words = split(name, " ");
    Arguments arguments(words.begin() + 1, words.end());
    arguments.emplace_back("--help");
    try {
      find_command(words[0]).run(arguments);
    } catch (const HelpWanted& help) {
      entries.push_back({std::string(name), purpose, help.syntax});
    }
  };
  for (const Command& command : kCommands) add(command.name, command.summary);
  for (const auto& [name, purpose] : kSubcommands) add(name, purpose);
  return entries;
}

int run_help(const Arguments& arguments) {
  std::optional<std::string> directory;
  bool lacking = false;
  Arguments words =
      parse_options({"help",
                     "[OPTIONS] [COMMAND]",
                     "Lists the commands, or one command's options.",
                     {text_option("write", "DIRECTORY",
                                  "Write the manual pages and completion scripts there", directory),
                      flag("lacking", "List the options of perf's that reperf refuses", lacking)}},
                    arguments);
  if (!words.empty()) {
    words.emplace_back("--help");
    return find_command(words[0]).run({words.begin() + 1, words.end()});
  }
  if (!directory) print(lacking ? lacking_options_table(manual_entries()) : overview());
  if (!directory) return 0;
  for (const auto& [name, text] : manual_files(manual_entries(), REPERF_VERSION)) {
    make_directories(formatted("{}/{}", *directory, name.substr(0, name.rfind('/'))));
    ReplacingFile file(formatted("{}/{}", *directory, name), kPublicMode);
    file.write(text);
    file.publish();
  }
  return 0;
}

int run_version(const Arguments& arguments, bool as_perf) {
  bool details = false;
  parse_only_options({"version",
                      "[OPTIONS]",
                      "Shows the version.",
                      {flag("build-options", "Also list features, under perf's names", details)}},
                     arguments);
  // Tools choose their options by the version of perf whose command line and text we follow.
  print(as_perf ? "perf version 6.1.0 (reperf " REPERF_VERSION ")\n"
                : "reperf version " REPERF_VERSION "\n");
  if (!details) return 0;
  const auto has = [](const std::string& library) {
    return static_cast<bool>(SharedLibrary(library.c_str()));
  };
  for (const auto& [name, on, remark] :
       std::initializer_list<std::tuple<std::string_view, bool, std::string_view>>{
           {"dwarf", true, "inlined functions and lines, through libdw"},
           {"libelf", true, "symbols"},
           {"libdw-dwarf-unwind", true, "libdw's rules, with reperf's own unwinder"},
           {"libunwind", false, "not needed"},
           {"libtraceevent", true, "tracepoints, through reperf's own reader of their formats"},
           {"zlib", true, "compressed debug sections, pprof"},
           {"lzma", true, "MiniDebugInfo"},
           {"zstd", true, "record -z"},
           {"aio", true, "record always writes in the background"},
           {"debuginfod", has("libdebuginfod.so.1"), "on where libdebuginfod is installed"},
           {"libpfm4", has("libpfm.so.4"), "on where libpfm4 is installed"},
           {"libcapstone", has(capstone_library()), "on where Capstone is installed"},
           {"bpf", false, "no BPF programs are loaded or described"},
           {"libperl", false, "no scripts"},
           {"libpython", false, "no scripts"}}) {
    print(formatted("{:>22}: [ {} ]  # {}\n", name, on ? "on " : "OFF", remark));
  }
  return 0;
}

int dispatch(std::string_view program, const Arguments& arguments) {
  if (arguments.empty()) {
    print_status(overview());
    return 1;
  }
  const std::string& name = arguments[0];
  const Arguments rest(arguments.begin() + 1, arguments.end());
  if (name == "--no-pager") return dispatch(program, rest);
  if (is_one_of(name, "version --version -v"))
    return run_version(rest, base_name(program).starts_with("perf"));
  if (is_one_of(name, "help --help -h")) return run_help(rest);
  return find_command(name).run(rest);
}

int dispatch_or_help(std::string_view program, const Arguments& arguments) {
  try {
    return dispatch(program, arguments);
  } catch (const HelpWanted& help) {
    print(help_text(help.syntax));
    return 0;
  }
}

}  // namespace

int run_command_line(std::string_view program, const Arguments& arguments) {
  try {
    return dispatch_or_help(program, arguments);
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
