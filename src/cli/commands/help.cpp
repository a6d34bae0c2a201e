#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"
#include "cli/syntax/completion.h"
#include "cli/syntax/manual.h"

namespace reperf {
namespace {

struct HelpRequest {
  std::optional<std::string> directory;
  bool lacking = false;
};

/// The help of the command that the words lead to from this one.
std::string help_below(const std::string& name, const Command& command,
                       std::span<const std::string> words) {
  if (words.empty()) return help_text(name, command);
  const Subcommand* below = find_subcommand(command.subcommands, words[0]);
  if (below == nullptr) throw unknown_subcommand(name, command, words[0]);
  return help_below(formatted("{} {}", name, below->name), below->make(), words.subspan(1));
}

void write_manual(const std::string& directory) {
  std::map<std::string, std::string> files = manual_pages(top_level_commands(), REPERF_VERSION);
  files.merge(completion_scripts(top_level_commands()));
  for (const auto& [name, text] : files) {
    make_directories(formatted("{}/{}", directory, name.substr(0, name.rfind('/'))));
    write_public_file(formatted("{}/{}", directory, name), text);
  }
}

int run_help(const HelpRequest& request, std::span<const std::string> words) {
  if (std::ranges::count(std::array{request.directory.has_value(), request.lacking, !words.empty()},
                         true) > 1)
    throw Error("--write, --lacking and a command's name exclude each other", "Use one of them.");
  if (request.directory) {
    write_manual(*request.directory);
  } else if (words.empty()) {
    print((request.lacking ? lacking_options_table : overview_text)(top_level_commands()));
  } else {
    print(help_below(words[0], top_level_command(words[0]).make(), words.subspan(1)));
  }
  return 0;
}

}  // namespace

Command help_command() {
  const auto request = std::make_shared<HelpRequest>();
  return {.usage = "[OPTIONS] [COMMAND]",
          .description = "Lists the commands, or one command's options.",
          .options = {text_option("write", "DIRECTORY",
                                  "Write the manual pages and completion scripts there",
                                  request->directory),
                      flag("lacking", "List the options of perf's that reperf refuses",
                           request->lacking)},
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) { return run_help(*request, call.operands); }};
}

}  // namespace reperf
