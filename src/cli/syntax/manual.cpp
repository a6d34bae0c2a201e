#include "cli/syntax/manual.h"

#include <algorithm>
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

std::string value_suffix(const Option& option) {
  switch (option.takes) {
    case Takes::value: return formatted(" {}", option.value_name);
    case Takes::attached_value: return formatted("[={}]", option.value_name);
    case Takes::value_if_any: return formatted(" [{}]", option.value_name);
    case Takes::nothing: break;
  }
  return {};
}

std::string replacing(std::string_view text, const std::map<char, std::string_view>& replacements) {
  std::string result;
  for (const char& c : text)
    result += replacements.contains(c) ? replacements.at(c) : std::string_view(&c, 1);
  return result;
}

std::string roff(std::string_view text) {
  return "\\&" +
         replacing(text,
                   {{'-', "\\-"}, {'\\', "\\e"}, {'\'', "\\(aq"}, {'~', "\\(ti"}, {'\n', " "}});
}

std::string page_name(const ManualEntry& entry) {
  return "reperf-" + replacing(entry.name, {{' ', "-"}});
}

std::string page_start(std::string_view name, std::string_view purpose, std::string_view version) {
  return formatted(".TH {} 1 \"\" \"reperf {}\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                   upper_case(name), version, name, roff(purpose));
}

std::string command_page(const ManualEntry& entry, std::string_view version) {
  std::string page = page_start(page_name(entry), entry.purpose, version);
  page += formatted(".SH SYNOPSIS\n.B reperf {}\n{}\n.SH DESCRIPTION\n{}\n.SH OPTIONS\n",
                    roff(entry.name), roff(entry.syntax.usage), roff(entry.syntax.summary));
  for (const Option& option : entry.syntax.options)
    page += formatted(".TP\n\\fB{}\\fR{}\n{}\n", roff(Spelling(option.names).shown()),
                      roff(value_suffix(option)), roff(option.help));
  return page + ".SH SEE ALSO\n.BR reperf (1)\n";
}

std::string main_page(std::span<const ManualEntry> entries, std::string_view version) {
  std::string page =
      page_start("reperf", "count and sample events, and explain where time goes", version);
  page +=
      ".SH SYNOPSIS\n.B reperf\nCOMMAND [OPTIONS]\n.SH DESCRIPTION\nA replacement for perf, with "
      "its command lines, text and file format.\n.SH COMMANDS\n";
  for (const ManualEntry& entry : entries)
    page += formatted(".TP\n.BR {} (1)\n{}\n", roff(page_name(entry)), roff(entry.purpose));
  page += ".SH ENVIRONMENT\n";
  for (const auto& [name, meaning] :
       {std::pair("PERF_BUILDID_DIR", "The cache of recorded binaries (default: ~/.debug)"),
        {"REPERF_CACHE_LIMIT", "The most that reperf adds to it (default: 1G)"},
        {"XDG_CACHE_HOME", "Holds reperf/, the cache of kernel symbols (default: ~/.cache)"},
        {"DEBUGINFOD_URLS", "Servers to ask for missing binaries and debug files"},
        {"DEBUGINFOD_TIMEOUT", "How many seconds to wait for them (default: 10)"}})
    page += formatted(".TP\n.B {}\n{}\n", name, roff(meaning));
  return page;
}

/// The names of the commands directly below this one; for an empty one, those at the top.
std::vector<std::string> commands_below(std::span<const ManualEntry> entries,
                                        const std::string& parent) {
  std::vector<std::string> words;
  const std::string prefix = parent.empty() ? "" : parent + ' ';
  for (const ManualEntry& entry : entries) {
    if (!entry.name.starts_with(prefix)) continue;
    std::string_view rest = std::string_view(entry.name).substr(prefix.size());
    const std::string word(take_until(rest, ' '));
    if (std::find(words.begin(), words.end(), word) == words.end()) words.push_back(word);
  }
  return words;
}

/// For each command, and for each start of one, the words that may follow it.
std::map<std::string, std::string> following_words(std::span<const ManualEntry> entries) {
  std::map<std::string, std::string> words{{"", join(commands_below(entries, ""), " ")}};
  for (const ManualEntry& entry : entries) {
    const std::string parent = entry.name.substr(0, entry.name.rfind(' '));
    words.try_emplace(parent, join(commands_below(entries, parent), " "));
    std::vector<std::string> own = commands_below(entries, entry.name);
    for (const Option& option : entry.syntax.options) {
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
    return replacing(text, {{'\'', "\\'"}, {'\\', "\\\\"}});
  };
  for (const auto& [command, following] : words) {
    if (const std::string below = join(commands_below(entries, command), " "); !below.empty())
      script += formatted("complete -c reperf -n \"__reperf_at '{}{}'\" -a '{}'\n",
                          command.empty() ? "" : " ", command, below);
  }
  for (const ManualEntry& entry : entries) {
    for (const Option& option : entry.syntax.options) {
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

std::string help_text(const CommandSyntax& syntax) {
  constexpr size_t kHelpColumn = 34;
  std::string text =
      formatted("Usage: reperf {} {}\n\n{}\n\n", syntax.name, syntax.usage, syntax.summary);
  for (const Option& option : syntax.options) {
    const Spelling spelling(option.names);
    text += formatted(
        "{:<{}} {}\n",
        (spelling.letter == '\0' ? "      " : "  ") + spelling.shown() + value_suffix(option),
        kHelpColumn, option.help);
  }
  return text;
}

std::map<std::string, std::string> manual_files(std::span<const ManualEntry> entries,
                                                std::string_view version) {
  const std::map<std::string, std::string> words = following_words(entries);
  std::map<std::string, std::string> files{
      {"man/man1/reperf.1", main_page(entries, version)},
      {"bash-completion/completions/reperf", words_function(words) + R"script(_reperf() {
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
  for (const ManualEntry& entry : entries)
    files[formatted("man/man1/{}.1", page_name(entry))] = command_page(entry, version);
  return files;
}

std::string lacking_options_table(std::span<const ManualEntry> entries) {
  std::string table = "| Command | Options |\n|---|---|\n";
  for (const ManualEntry& entry : entries) {
    std::vector<std::string> names;
    for (const std::string_view option : split(entry.syntax.unsupported, " "))
      names.push_back(formatted("--{}", Spelling(option).name));
    std::sort(names.begin(), names.end());
    if (!names.empty() && entry.name == entry.syntax.name)
      table += formatted("| `{}` | `{}` |\n", entry.name, join(names, " "));
  }
  return table;
}

}  // namespace reperf
