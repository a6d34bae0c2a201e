#include "cli/config/preferences.h"

#include <unistd.h>

#include <absl/strings/str_replace.h>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/config/setting_table.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/pager.h"

namespace reperf {
namespace {

constexpr std::string_view kPagedCommands =
    "*report,*script,*diff,annotate,list,evlist,*buildid-list,buildid-cache,*kallsyms,config,help,"
    "sched latency,sched timehist,sched map,lock info";
/// With --paginate or pager.COMMAND. All others may run a command, or show what happens right now.
constexpr std::string_view kCommandsPagedOnRequest = "version,test,probe";
constexpr std::string_view kNotHeeded = "reperf has no such setting";

bool is_among_commands(std::string_view name, std::string_view commands) {
  return std::ranges::any_of(split(commands, ","), [&](std::string_view pattern) {
    return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
  });
}

bool rule_is_for_value(const SettingRule& rule, const Setting& setting) {
  if (is_one_of(rule.value, "true false")) return setting.as_boolean() == (rule.value == "true");
  return rule.value == "*" || rule.value == setting.value;
}

/// The first rule for its value. Throws Error if there is none.
const SettingRule& rule_for(const Setting& setting) {
  std::vector<std::string_view> values;
  for (const SettingRule& rule : setting_rules()) {
    if (!setting.is_named(rule.setting)) continue;
    if (rule_is_for_value(rule, setting)) return rule;
    values.push_back(rule.value);
  }
  if (values.empty()) throw Error(std::string(kNotHeeded));
  throw Error(formatted("'{}' is none of {}", printable(setting.value), join(values, ", ")));
}

/// False if the command lacks the rule's option.
bool apply_rule(const SettingRule& rule, const Setting& setting, const Command& command) {
  if (rule.option.empty()) return true;
  std::string_view argument = rule.option;
  const std::string_view wanted = take_until(argument, '=');
  for (const Option& option : command.options) {
    const std::string_view name = Spelling(option.names).name;
    if (name == wanted) {
      (option.preset && !rule.as_typed ? option.preset : option.apply)(
          absl::StrReplaceAll(abseil_view(argument), {{"{}", setting.value}}));
      return true;
    }
    if (option.negate && wanted.starts_with("no-") && name == wanted.substr(3)) {
      option.negate();
      return true;
    }
  }
  return false;
}

bool is_rule_suspended(const SettingRule& rule, const OptionNames& typed) {
  const auto any_typed = [&](std::string_view names) {
    return std::ranges::any_of(split(names, " "),
                               [&](std::string_view name) { return typed.contains(name); });
  };
  return any_typed(rule.unless) || (!rule.only_with.empty() && !any_typed(rule.only_with));
}

/// Whether the setting's section is named after the command.
bool is_in_section_of(const Setting& setting, std::string_view name) {
  return setting.name.starts_with(formatted("{}.", name)) ||
         (name == "report" && setting.name.starts_with("call-graph."));
}

bool has_rule(const Setting& setting) {
  return std::ranges::any_of(
      setting_rules(), [&](const SettingRule& rule) { return setting.is_named(rule.setting); });
}

}  // namespace

std::string Preferences::pager_for(std::string_view name, bool is_help) const {
  const bool usually = is_help || is_among_commands(name, kPagedCommands);
  if (!usually && !is_among_commands(name, kCommandsPagedOnRequest)) {
    if (paginate.value_or(false))
      print_note(formatted("The output of {} never goes through the pager.", name));
    return {};
  }
  std::optional<bool> wanted = paginate;
  const Setting* own = settings.find(formatted("pager.{}", name.substr(0, name.find(' '))));
  if (!wanted && own != nullptr) wanted = own->as_boolean();
  // Behind a recorder, script is a live view, and the recorded command has the terminal.
  if (!wanted && !is_help && name.ends_with("script") &&
      S_ISFIFO(file_status(STDIN_FILENO).st_mode))
    return {};
  if (!wanted.value_or(usually)) return {};
  const Setting* program = settings.find("core.pager");
  return choose_pager(program != nullptr ? std::optional(program->value) : std::nullopt);
}

void apply_settings(const Settings& settings, std::string_view name, const Command& command,
                    const std::function<OptionNames()>& find_typed) {
  if (settings.all().empty()) return;
  std::optional<OptionNames> typed;
  std::set<const Setting*> done;
  for (const SettingRule& first : setting_rules()) {
    const Setting* setting = settings.find(first.setting);
    if (setting == nullptr || !is_among_commands(name, first.commands) ||
        !done.insert(setting).second)
      continue;
    if (!typed) typed = find_typed();
    try {
      const SettingRule& rule = rule_for(*setting);
      if (!is_rule_suspended(rule, *typed) && !apply_rule(rule, *setting, command) &&
          is_in_section_of(*setting, name))
        throw Error(std::string(kNotHeeded));
    } catch (const Error& error) {
      print_note(formatted("Ignoring {} ({}): {}.", setting->name, setting->origin, error.what()));
    }
  }
  std::vector<std::string> unknown;
  for (const Setting& setting : settings.all()) {
    if (is_in_section_of(setting, name) && !has_rule(setting)) unknown.push_back(setting.name);
  }
  if (!unknown.empty()) print_note(formatted("Ignoring {}: {}.", join(unknown, ", "), kNotHeeded));
}

std::string why_not_heeded(const Setting& setting,
                           const std::function<Command(std::string_view)>& make) {
  if (setting.is_named("core.pager")) return {};
  if (setting.name.starts_with("pager."))
    return setting.as_boolean() ? "" : "the value is neither true nor false";
  try {
    const SettingRule& rule = rule_for(setting);
    const std::string_view name = split(rule.commands, "*,")[0];
    return std::string(apply_rule(rule, setting, make(name)) ? "" : kNotHeeded);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace reperf
