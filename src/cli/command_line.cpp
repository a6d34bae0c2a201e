#include "cli/command_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <tuple>

#include <csignal>
#include "base/background.h"
#include "base/word_table.h"
#include "capture/run/workload.h"
#include "cli/commands/commands.h"
#include "cli/shared/console.h"
#include "cli/syntax/manual.h"

namespace reperf {
namespace {

constexpr auto kCommandsAsOptions = word_table<std::string_view>(
    "option", {{"--version", "version"}, {"-v", "version"}, {"--help", "help"}, {"-h", "help"}});

int dispatch(const Arguments& command_line) {
  const auto word = std::find_if(command_line.begin() + 1, command_line.end(),
                                 [](const std::string& given) { return given != "--no-pager"; });
  if (word == command_line.end()) {
    print_status(overview_text(top_level_commands()));
    return 1;
  }
  const Subcommand chosen = top_level_command(kCommandsAsOptions.find(*word).value_or(*word));
  return run_command(std::string(chosen.name), chosen.make(), {word + 1, command_line.end()},
                     command_line);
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

/// A failure on a thread that has nobody to hand it to is still told in plain words.
[[noreturn]] void end_on_uncaught_exception() {
  try {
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
