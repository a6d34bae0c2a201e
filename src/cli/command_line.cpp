#include "cli/command_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <tuple>

#include <csignal>
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "base/threads/background.h"
#include "capture/run/workload.h"
#include "cli/commands/commands.h"
#include "cli/config/preferences.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/pager.h"
#include "cli/syntax/manual.h"

namespace reperf {
namespace {

constexpr auto kCommandsAsOptions = word_table<std::string_view>(
    "option", {{"--version", "version"}, {"-v", "version"}, {"--help", "help"}, {"-h", "help"}});

/// The options that stand before a command's name.
struct LeadingOptions {
  std::optional<bool> paginate;
  std::optional<std::string> build_id_directory;
  /// The words from the command's name on.
  std::span<const std::string> rest;

  explicit LeadingOptions(const Arguments& command_line) {
    for (rest = std::span(command_line).subspan(1); !rest.empty(); rest = rest.subspan(1)) {
      std::string_view value = rest[0];
      if (is_one_of(value, "-p --paginate --no-pager")) {
        paginate = value != "--no-pager";
        continue;
      }
      if (take_until(value, '=') != "--buildid-dir") break;
      if (rest[0] == "--buildid-dir" && rest.size() > 1) {
        rest = rest.subspan(1);
        value = rest[0];
      }
      if (value.empty()) throw Error("--buildid-dir needs a value", "Name a directory.");
      build_id_directory = value;
    }
  }
};

/// As in perf, the choice goes into the environment, where a profiled perf or reperf finds it too.
void choose_build_id_cache(const LeadingOptions& options, const Settings& settings) {
  constexpr const char* kVariable = "PERF_BUILDID_DIR";
  std::string directory = options.build_id_directory.value_or(environment(kVariable));
  if (const Setting* setting = settings.find("buildid.dir");
      setting != nullptr && directory.empty())
    directory = setting->value;
  if (directory.starts_with("~/")) directory.replace(0, 1, environment("HOME"));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
  if (!directory.empty()) ::setenv(kVariable, directory.c_str(), 1);
}

int dispatch(const Arguments& command_line) {
  const LeadingOptions options(command_line);
  if (options.rest.empty()) {
    print_status(overview_text(top_level_commands()));
    return 1;
  }
  const std::string& word = options.rest[0];
  const Subcommand chosen = top_level_command(kCommandsAsOptions.find(word).value_or(word));
  const Preferences preferences{Settings(config_paths()), options.paginate};
  for (const Error& fault : preferences.settings.faults()) {
    // `config` reports the faults itself, for the files that it is asked about.
    if (chosen.name != "config")
      print_note(formatted("Ignoring settings: {}. {}", fault.what(), fault.fix()));
  }
  choose_build_id_cache(options, preferences.settings);
  return run_command(std::string(chosen.name), chosen.make(),
                     {options.rest.begin() + 1, options.rest.end()}, command_line, &preferences);
}

/// Prints the exception that is being handled, and returns the exit status for it.
int report_exception() {
  try {
    throw;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const EndBySignal& end) {
    std::ignore = std::signal(end.number, SIG_DFL);
    std::ignore = std::raise(end.number);
    return 128 + end.number;
  } catch (const CannotRun& error) {
    print_error(error);
    return error.status();
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::bad_alloc&) {
    // Formatting a message would need memory.
    print_status("reperf: out of memory\n  Raise the limit (ulimit -v), or use fewer --jobs.\n");
  } catch (const std::system_error& error) {
    print_error(error.code() == std::errc::resource_unavailable_try_again
                    ? cannot_start_thread(error)
                    : Error(error.what()));
  }
  return 1;
}

/// The terminate handler: an exception that escapes a thread is reported like any other.
[[noreturn]] void end_on_uncaught_exception() {
  try {
    Pager::finish();
    if (std::current_exception()) {
      const int status = report_exception();
      StopSignals::abandon_run();
      std::_Exit(status);
    }
  } catch (const std::exception& error) {
    print_note(error.what());
  }
  std::abort();
}

/// A file that took the number of a closed standard descriptor would get our messages. Each
/// stand-in fails as a closed descriptor does, and a command does not inherit it.
void occupy_closed_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && errno == EBADF)
      std::ignore = ::open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
  }
}

}  // namespace

int run_command_line(const Arguments& command_line) {
  occupy_closed_standard_descriptors();
  std::set_terminate(end_on_uncaught_exception);
  try {
    return dispatch(command_line);
  } catch (...) {
    return report_exception();
  }
}

}  // namespace reperf
