#include "cli/command_line.h"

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

}  // namespace

int run_command_line(const Arguments& command_line) {
  try {
    return dispatch(command_line);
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
