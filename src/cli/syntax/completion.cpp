#include "cli/syntax/completion.h"

#include <absl/strings/str_replace.h>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/syntax/manual.h"

namespace reperf {
namespace {

/// For each command, the subcommands and long options that may follow it.
std::map<std::string, std::string> following_words(std::span<const Subcommand> commands,
                                                   std::span<const ManualEntry> entries) {
  std::map<std::string, std::string> words{{"", join(listed_names(commands), " ")}};
  for (const ManualEntry& entry : entries) {
    std::vector<std::string> own = listed_names(entry.command.subcommands);
    for (const Option& option : entry.command.options) {
      if (const Spelling spelling(option.names); !spelling.name.empty())
        own.push_back(formatted("--{}", spelling.name));
    }
    words[entry.name] = join(own, " ");
  }
  return words;
}

/// A function in the language that bash and zsh share. It prints the words that may follow those
/// that it is given.
std::string words_function(const std::map<std::string, std::string>& words) {
  std::vector<std::string> commands;
  std::string cases;
  for (const auto& [command, following] : words) {
    if (!command.empty()) commands.push_back(formatted("' {}'", command));
    cases +=
        formatted("    '{}{}') echo '{}' ;;\n", command.empty() ? "" : " ", command, following);
  }
  return formatted(R"(_reperf_words() {{
  local command= word
  for word in "$@"; do
    case "$command $word" in
      {}) command="$command $word" ;;
    esac
  done
  case $command in
{}  esac
}}
)",
                   join(commands, " | "), cases);
}

std::string fish_completion(std::span<const ManualEntry> entries,
                            const std::map<std::string, std::string>& words) {
  std::vector<std::string> commands;
  commands.reserve(words.size());
  for (const auto& [command, following] : words) commands.push_back(formatted("' {}'", command));
  std::string script = formatted(R"(function __reperf_at
    set -l command ''
    for word in (commandline -opc)[2..-1]
        contains -- "$command $word" {}; and set command "$command $word"
    end
    test "$command" = "$argv[1]"
end
)",
                                 join(commands, " "));
  const auto quoted = [](std::string_view text) {
    return absl::StrReplaceAll(abseil_view(text), {{"'", "\\'"}, {"\\", "\\\\"}});
  };
  script += formatted("complete -c reperf -n \"__reperf_at ''\" -a '{}'\n", words.at(""));
  for (const ManualEntry& entry : entries) {
    if (const auto below = listed_names(entry.command.subcommands); !below.empty())
      script += formatted("complete -c reperf -n \"__reperf_at ' {}'\" -a '{}'\n", entry.name,
                          join(below, " "));
  }
  for (const ManualEntry& entry : entries) {
    for (const Option& option : entry.command.options) {
      const Spelling spelling(option.names);
      script += formatted("complete -c reperf -n \"__reperf_at ' {}'\"{}{}{} -d '{}'\n", entry.name,
                          spelling.letter != '\0' ? formatted(" -s {}", spelling.letter) : "",
                          spelling.name.empty() ? "" : formatted(" -l {}", spelling.name),
                          option.takes == Takes::value ? " -r" : "", quoted(option.help));
    }
  }
  return script;
}

}  // namespace

std::map<std::string, std::string> completion_scripts(std::span<const Subcommand> commands) {
  const std::vector<ManualEntry> entries = manual_entries(commands);
  const std::map<std::string, std::string> words = following_words(commands, entries);
  return {{"bash-completion/completions/reperf", words_function(words) + R"script(_reperf() {
  mapfile -t COMPREPLY < <(compgen -W "$(_reperf_words "${COMP_WORDS[@]:1:COMP_CWORD-1}")" -- "$2")
}
complete -o default -F _reperf reperf
)script"},
          {"zsh/vendor-completions/_reperf",
           "#compdef reperf\n" + words_function(words) +
               R"(compadd -- $(_reperf_words "${(@)words[2,CURRENT-1]}")
(( CURRENT == 2 )) || _files
)"},
          {"fish/vendor_completions.d/reperf.fish", fish_completion(entries, words)}};
}

}  // namespace reperf
