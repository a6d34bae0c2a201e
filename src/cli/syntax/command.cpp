#include "cli/syntax/command.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/config/preferences.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/pager.h"
#include "cli/syntax/manual.h"
#include "cli/syntax/option_parser.h"

namespace reperf {
namespace {

constexpr size_t kShortestAbbreviation = 3;

bool names_subcommand(std::string_view word, const Subcommand& subcommand) {
  return word == subcommand.name ||
         (subcommand.may_be_shortened && word.size() >= kShortestAbbreviation &&
          subcommand.name.starts_with(word));
}

/// The subcommand that the first word after the options selects, or null.
const Subcommand* chosen_subcommand(const Command& command, const ParsedOptions& parsed,
                                    bool had_options) {
  // In `stat -- report`, report is a program to run.
  if (parsed.rest.empty() || (parsed.after_dashes && command.operands != Operands::none))
    return nullptr;
  for (const Subcommand& subcommand : command.subcommands) {
    if (names_subcommand(parsed.rest[0], subcommand) &&
        (subcommand.follows_options || !had_options))
      return &subcommand;
  }
  return nullptr;
}

Error unexpected_operand(std::string_view name, const Command& command, std::string_view word) {
  const bool reads = find_option(command.options, "input") != nullptr;
  return Error(formatted("unexpected argument '{}'", printable(word)),
               reads ? formatted("A recording is named with -i, as in 'reperf {} -i FILE'.", name)
                     : formatted("'reperf {} --help' lists the options.", name));
}

/// Parses on to the end of the words, so that `rest` holds nothing but operands.
ParsedOptions parse_remainder(std::string_view name, const Command& command, ParsedOptions parsed) {
  if (command.operands == Operands::none) {
    // perf's scripts take their options after a "--".
    if (parsed.after_dashes) parsed = parse_options(name, command, parsed.rest);
    if (!parsed.rest.empty()) throw unexpected_operand(name, command, parsed.rest[0]);
  }
  Arguments operands;
  while (command.operands == Operands::mixed && !parsed.rest.empty() && !parsed.after_dashes) {
    operands.push_back(parsed.rest[0]);
    parsed = parse_options(name, command, {parsed.rest.begin() + 1, parsed.rest.end()});
  }
  parsed.rest.insert(parsed.rest.begin(), operands.begin(), operands.end());
  return parsed;
}

/// Parses the words without applying any option.
OptionNames find_typed_options(std::string_view name, Command command, const Arguments& words) {
  OptionNames typed;
  for (Option& option : command.options) {
    const auto note = [&typed, key = option.key()] { typed.insert(key); };
    option.apply = [note](std::string_view) { note(); };
    if (option.negate) option.negate = note;
  }
  ParsedOptions parsed = parse_options(name, command, words);
  if (command.subcommands.empty()) parse_remainder(name, command, std::move(parsed));
  return typed;
}

}  // namespace

const Subcommand* find_subcommand(std::span<const Subcommand> subcommands, std::string_view word) {
  const auto found = std::find_if(
      subcommands.begin(), subcommands.end(),
      [&](const Subcommand& subcommand) { return names_subcommand(word, subcommand); });
  return found != subcommands.end() ? &*found : nullptr;
}

Error unknown_subcommand(std::string_view name, const Command& command, std::string_view word) {
  const std::vector<std::string> names = listed_names(command.subcommands);
  const std::string fix = names.empty() ? formatted("'reperf {} --help' lists its options.", name)
                                        : formatted("Its commands are {}.", join(names, ", "));
  if (word.empty()) return Error(formatted("{} needs a command", name), fix);
  return Error(formatted("{} has no command '{}'", name, printable(word)),
               suggest(word, names) + fix);
}

int run_command(const std::string& name, const Command& command, const Arguments& words,
                const Arguments& command_line, const Preferences* preferences) {
  const auto find_typed = [&] { return find_typed_options(name, command, words); };
  if (preferences != nullptr) apply_settings(preferences->settings, name, command, find_typed);
  ParsedOptions parsed = parse_options(name, command, words);
  if (const Subcommand* chosen =
          chosen_subcommand(command, parsed, parsed.rest.size() < words.size())) {
    return run_command(formatted("{} {}", name, chosen->name), chosen->make(),
                       {parsed.rest.begin() + 1, parsed.rest.end()}, command_line, preferences);
  }
  if (!command.run && !parsed.wants_help)
    throw unknown_subcommand(name, command, parsed.rest.empty() ? "" : parsed.rest[0]);
  parsed = parse_remainder(name, command, std::move(parsed));
  const Pager pager(preferences != nullptr ? preferences->pager_for(name, parsed.wants_help) : "");
  if (!parsed.wants_help) return command.run({std::move(parsed.rest), command_line, find_typed});
  print(help_text(name, command));
  return 0;
}

}  // namespace reperf
