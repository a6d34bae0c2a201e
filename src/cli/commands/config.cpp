#include <map>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/config/preferences.h"
#include "cli/shared/console/console.h"
#include "format/config_text.h"

namespace reperf {
namespace {

struct ConfigRequest {
  bool list = false;
  bool user = false;
  bool system = false;

  [[nodiscard]] std::string file_to_change() const {
    if (system) return kSystemConfigPath;
    const std::string named = environment("PERF_CONFIG");
    return user || named.empty() ? user_config_path() : named;
  }
  [[nodiscard]] std::vector<std::string> files_to_read() const {
    return user || system ? std::vector{file_to_change()} : config_paths();
  }
};

/// One line for each reason.
void note_unheeded_settings(const std::vector<Setting>& settings) {
  const auto make = [](std::string_view name) { return top_level_command(name).make(); };
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const Setting& setting : settings) {
    if (const std::string why = why_not_heeded(setting, make); !why.empty())
      names_by_reason[why].push_back(setting.name);
  }
  for (const auto& [why, names] : names_by_reason)
    print_note(formatted("Without effect here: {} ({}).", join(names, ", "), why));
}

int run_config(const ConfigRequest& request, const Arguments& words) {
  if (request.user && request.system)
    throw Error("--user and --system each name the one file to use", "Use one of them.");
  if (request.list && !words.empty())
    throw Error("--list shows all settings, but some are named", "Leave out one or the other.");
  std::vector<Setting> changes;
  std::vector<std::string> asked;
  for (const std::string& word : words) {
    std::string_view value = word;
    const std::string name = canonical_setting_name(take_until(value, '='));
    if (word.find('=') == std::string::npos) {
      asked.push_back(name);
    } else if (value.empty()) {
      throw Error(formatted("{} is given no value", name),
                  "Write NAME=VALUE. To remove a setting, edit the file.");
    } else {
      changes.push_back({name, std::string(value), {}});
    }
  }
  if (!changes.empty()) store_settings(request.file_to_change(), changes);

  const Settings settings(request.files_to_read());
  std::vector<Setting> shown = words.empty() ? settings.all() : std::vector<Setting>();
  for (const std::string& name : asked) {
    if (const Setting* setting = settings.find(name)) shown.push_back(*setting);
  }
  for (const Setting& setting : shown)
    print(formatted("{}={}\n", printable(setting.name), printable(setting.value)));
  shown.insert(shown.end(), changes.begin(), changes.end());
  note_unheeded_settings(shown);
  for (const Error& fault : settings.faults()) print_error(fault);
  return settings.faults().empty() ? 0 : 1;
}

}  // namespace

Command config_command() {
  const auto request = std::make_shared<ConfigRequest>();
  return {
      .usage = "[OPTIONS] [SECTION.NAME[=VALUE]...]",
      .description =
          "Shows or changes the settings in /etc/perfconfig and ~/.perfconfig, or in the file\n"
          "that PERF_CONFIG names. They are defaults, which the command line overrides.",
      .options = {flag("l,list", "Show all settings, as when none is named", request->list),
                  flag("user", "Only ~/.perfconfig, where changes go by default", request->user),
                  flag("system", "Only /etc/perfconfig", request->system)},
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_config(*request, call.operands); }};
}

}  // namespace reperf
