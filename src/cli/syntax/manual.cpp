#include "cli/syntax/manual.h"

#include <algorithm>
#include <set>

#include <absl/strings/str_replace.h>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

std::string value_suffix(const Option& option) {
  switch (option.takes) {
    case Takes::value: return formatted(" {}", option.value_name);
    case Takes::attached_value: return formatted("[={}]", option.value_name);
    case Takes::value_if_any:
    case Takes::ids_if_any: return formatted(" [{}]", option.value_name);
    case Takes::nothing: break;
  }
  return {};
}

std::string roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(
                     abseil_view(text),
                     {{"-", "\\-"}, {"\\", "\\e"}, {"'", "\\(aq"}, {"~", "\\(ti"}, {"\n", " "}});
}

std::string page_name(const ManualEntry& entry) {
  return "reperf-" + absl::StrReplaceAll(entry.name, {{" ", "-"}});
}

std::string page_start(std::string_view name, std::string_view summary, std::string_view version) {
  return formatted(".TH {} 1 \"\" \"reperf {}\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                   upper_case(name), version, name, roff(summary));
}

std::string command_page(const ManualEntry& entry, std::string_view version) {
  std::string page = page_start(page_name(entry), entry.summary, version);
  page += formatted(".SH SYNOPSIS\n.B reperf {}\n{}\n.SH DESCRIPTION\n{}\n.SH OPTIONS\n",
                    roff(entry.name), roff(entry.command.usage), roff(entry.command.description));
  for (const Option& option : entry.command.options)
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
    page += formatted(".TP\n.BR {} (1)\n{}\n", roff(page_name(entry)), roff(entry.summary));
  page += ".SH ENVIRONMENT\n";
  for (const auto& [name, meaning] :
       {std::pair("PERF_BUILDID_DIR", "The cache of recorded binaries (default: ~/.debug)"),
        {"REPERF_CACHE_LIMIT", "The most that reperf adds to it (default: no limit)"},
        {"PERF_CONFIG", "The file of settings, in place of /etc/perfconfig and ~/.perfconfig"},
        {"PERF_PAGER", "The pager for long text on a terminal (default: PAGER, or less)"},
        {"XDG_CACHE_HOME", "Holds reperf/, the cache of kernel symbols (default: ~/.cache)"},
        {"DEBUGINFOD_URLS", "Servers to ask for missing binaries and debug files"},
        {"DEBUGINFOD_TIMEOUT", "How many seconds to wait for them (default: 10)"}})
    page += formatted(".TP\n.B {}\n{}\n", name, roff(meaning));
  return page;
}

}  // namespace

std::vector<ManualEntry> manual_entries(std::span<const Subcommand> commands) {
  std::vector<ManualEntry> entries;
  const auto add = [&](const std::string& prefix, const std::vector<Subcommand>& subcommands) {
    for (const Subcommand& subcommand : subcommands) {
      if (!subcommand.summary.empty())
        entries.push_back(
            {prefix + std::string(subcommand.name), subcommand.summary, subcommand.make()});
    }
  };
  add("", {commands.begin(), commands.end()});
  // The subcommands are copied, since adding moves the entries.
  for (size_t done = 0; done < entries.size(); ++done)  // NOLINT(modernize-loop-convert)
    add(entries[done].name + ' ', std::vector(entries[done].command.subcommands));
  return entries;
}

std::vector<std::string> listed_names(std::span<const Subcommand> subcommands) {
  std::vector<std::string> names;
  for (const Subcommand& subcommand : subcommands) {
    if (!subcommand.summary.empty()) names.emplace_back(subcommand.name);
  }
  return names;
}

std::string overview_text(std::span<const Subcommand> commands) {
  std::string text = "Usage: reperf COMMAND [OPTIONS]\n\n";
  for (const Subcommand& command : commands) {
    if (!command.summary.empty()) text += formatted("  {:<14}{}\n", command.name, command.summary);
  }
  return text +
         "\n'reperf COMMAND --help' lists a command's options. Before the command may stand\n"
         "--no-pager, -p or --paginate, and --buildid-dir DIRECTORY for the cache of binaries.\n";
}

std::string help_text(std::string_view name, const Command& command) {
  constexpr size_t kHelpColumn = 34;
  std::string text =
      formatted("Usage: reperf {} {}\n\n{}\n\n", name, command.usage, command.description);
  if (command.options.empty()) {
    for (const Subcommand& each : command.subcommands)
      if (!each.summary.empty()) text += formatted("  {:<10} {}\n", each.name, each.summary);
  }
  for (const Option& option : command.options) {
    const Spelling spelling(option.names);
    text += formatted(
        "{:<{}} {}\n",
        (spelling.letter == '\0' ? "      " : "  ") + spelling.shown() + value_suffix(option),
        kHelpColumn, option.help);
  }
  return text;
}

std::map<std::string, std::string> manual_pages(std::span<const Subcommand> commands,
                                                std::string_view version) {
  const std::vector<ManualEntry> entries = manual_entries(commands);
  std::map<std::string, std::string> files{{"man/man1/reperf.1", main_page(entries, version)}};
  for (const ManualEntry& entry : entries)
    files[formatted("man/man1/{}.1", page_name(entry))] = command_page(entry, version);
  return files;
}

std::string lacking_options_table(std::span<const Subcommand> commands) {
  std::string table = "| Command | Options |\n|---|---|\n";
  std::set<std::string_view> seen;
  for (const ManualEntry& entry : manual_entries(commands)) {
    // `kvm record` and its kin refuse what the commands that they are made from do.
    if (!seen.insert(entry.command.refused).second && entry.name.find(' ') != std::string::npos)
      continue;
    std::vector<std::string> names;
    for (const std::string_view option : split(entry.command.refused, " "))
      names.push_back(formatted("--{}", Spelling(option).name));
    std::sort(names.begin(), names.end());
    if (!names.empty()) table += formatted("| `{}` | `{}` |\n", entry.name, join(names, " "));
  }
  return table;
}

}  // namespace reperf
