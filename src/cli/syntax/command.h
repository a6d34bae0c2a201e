#pragma once

#include <set>
#include <span>

#include "base/error.h"
#include "cli/syntax/options.h"

namespace reperf {

// The command line is a tree of values. Dispatch, help, manual pages and completion all walk it.
//
// A command's options and its `run` are closures over the same state: parsing fills the state in,
// and `run` acts on it. Options only refer to that state, so `run` or a `make` must own it. A
// subcommand is built when it is reached, after its parent's options were applied, and may share
// their state.

struct Command;
struct Preferences;

struct Subcommand {
  std::string_view name;
  /// One line for lists of commands. Without one, no list or manual mentions the subcommand.
  std::string_view summary;
  std::function<Command()> make;
  /// Whether the first three letters or more are enough, as with perf's `rec` and `rep`.
  bool may_be_shortened = false;
  /// Whether the parent's options may stand before it. Set this only if it heeds them.
  bool follows_options = false;
};

/// What a command takes besides options and subcommands.
enum class Operands : u8 {
  none,
  /// The first word that is no option ends the options, as a program to run must.
  trailing,
  /// Options may also follow the operands.
  mixed,
};

/// Options by their long names, or by their letters if they have none.
using OptionNames = std::set<std::string_view>;

/// What `run` is told of the command line.
struct Invocation {
  Arguments operands;
  /// Every word, from the program's name on.
  Arguments command_line;
  /// Finds the command's options that were typed, and not only given a default by a setting.
  std::function<OptionNames()> typed_options;
};

struct Command {
  /// What follows the command's name in the usage line.
  std::string_view usage = "[OPTIONS]";
  std::string_view description;
  OptionTable options;
  /// perf's options that this command refuses by name, as "x,name name ...".
  std::string_view refused;
  Operands operands = Operands::none;
  std::vector<Subcommand> subcommands;
  /// Returns the exit status. A command without it needs one of its subcommands.
  std::function<int(const Invocation&)> run;
};

/// The first of the subcommands that the word names, or null.
const Subcommand* find_subcommand(std::span<const Subcommand> subcommands, std::string_view word);

/// The error for a word, perhaps an empty one, that names none of a command's subcommands.
Error unknown_subcommand(std::string_view name, const Command& command, std::string_view word);

/// Parses the words after a command's name, and runs it or the subcommand that they select.
/// `name` is the full one, as in "kvm stat live". Without `preferences`, there are neither defaults
/// from configuration files nor a pager.
int run_command(const std::string& name, const Command& command, const Arguments& words,
                const Arguments& command_line, const Preferences* preferences = nullptr);

}  // namespace reperf
