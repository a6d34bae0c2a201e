#include "cli/config/settings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/files/destination.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/export/output_guard.h"
#include "format/config_text.h"

namespace reperf {
namespace {

constexpr u64 kLargestConfigFile = 64 * kKiB;

/// Empty if there is no such file. A setting can name a program to run, so the file must be ours or
/// root's.
std::string read_config_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || S_ISCHR(status.st_mode)) return {};
  if (status.st_uid != 0 && status.st_uid != ::geteuid()) {
    throw Error(formatted("'{}' belongs to another user, so it is not trusted", printable(path)),
                "Make it yours or root's, or name another file in PERF_CONFIG.");
  }
  const std::string fix = "Mend or remove it, or set PERF_CONFIG=/dev/null.";
  if (static_cast<u64>(status.st_size) > kLargestConfigFile) {
    throw Error(formatted("'{}' is larger than {} KiB", printable(path), kLargestConfigFile / kKiB),
                fix);
  }
  std::string text = read_text_file(path, fix);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

bool is_switched_on(const char* variable) {
  return Setting{{}, environment(variable), {}}.as_boolean().value_or(true);
}

}  // namespace

bool Setting::is_named(std::string_view other) const {
  const auto plain = [](char letter) { return letter == '_' ? '-' : letter; };
  return std::ranges::equal(name, other, {}, plain, plain);
}

std::optional<bool> Setting::as_boolean() const {
  if (is_one_of(lower_case(value), "true yes on")) return true;
  if (value.empty() || is_one_of(lower_case(value), "false no off")) return false;
  const auto number = parse_number(value);
  return number ? std::optional(*number != 0) : std::nullopt;
}

Settings::Settings(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    try {
      read(path);
    } catch (const Error& error) {
      faults_.push_back(error);
    }
  }
}

void Settings::read(const std::string& path) {
  const ConfigText text = parse_config(read_config_file(path));
  for (const ConfigEntry& entry : text.entries)
    add({entry.name, entry.value, formatted("{}, line {}", printable(path), entry.line)});
  if (text.bad_lines.empty()) return;
  throw Error(
      formatted(
          "cannot read line {} of '{}'{}", text.bad_lines[0], printable(path),
          text.bad_lines.size() > 1 ? formatted(", nor {} more", text.bad_lines.size() - 1) : ""),
      "Write NAME = VALUE below a [SECTION], and start a comment with #.");
}

void Settings::add(Setting setting) {
  const std::string_view section(setting.name.data(), setting.name.find('.') + 1);
  auto place = all_.end();
  for (auto earlier = all_.begin(); earlier != all_.end(); ++earlier) {
    if (earlier->name == setting.name) {
      *earlier = std::move(setting);
      return;
    }
    if (earlier->name.starts_with(section)) place = earlier + 1;
  }
  all_.insert(place, std::move(setting));
}

const Setting* Settings::find(std::string_view name) const {
  const auto found = std::find_if(all_.rbegin(), all_.rend(),
                                  [&](const Setting& setting) { return setting.is_named(name); });
  return found != all_.rend() ? &*found : nullptr;
}

std::string user_config_path() {
  const std::string home = environment("HOME");
  if (home.empty()) throw Error("HOME is not set", "Set it, or name a file in PERF_CONFIG.");
  return home + "/.perfconfig";
}

std::vector<std::string> config_paths() {
  if (std::string only = environment("PERF_CONFIG"); !only.empty()) return {std::move(only)};
  std::vector<std::string> paths;
  if (!is_switched_on("PERF_CONFIG_NOSYSTEM")) paths.emplace_back(kSystemConfigPath);
  if (!is_switched_on("PERF_CONFIG_NOGLOBAL") && !environment("HOME").empty())
    paths.push_back(user_config_path());
  return paths;
}

void store_settings(const std::string& path, const std::vector<Setting>& changes) {
  const Destination destination = find_destination(path);
  if (destination.kind != Destination::Kind::file) {
    throw Error(formatted("'{}' is no file that could keep a setting", printable(path)),
                "Name another in PERF_CONFIG, or add --user.");
  }
  // Two changes at once must not undo each other. The file is replaced, so it cannot be the lock.
  const UniqueFd lock(::open(parent_directory(destination.path).c_str(), O_RDONLY | O_CLOEXEC));
  if (lock) ::flock(lock.get(), LOCK_EX);
  std::string text = read_config_file(path);
  for (const Setting& change : changes)
    text = with_setting(std::move(text), change.name, change.value);
  if (text.size() > kLargestConfigFile) {
    throw Error(
        formatted("'{}' would be larger than {} KiB", printable(path), kLargestConfigFile / kKiB),
        "Remove some of its lines, or give a shorter value.");
  }
  write_public_file(path, text);
}

}  // namespace reperf
