#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace reperf {

struct Setting {
  /// As in "report.children".
  std::string name;
  std::string value;
  /// "FILE, line N", for messages.
  std::string origin;

  /// Whether it has that name. perf's names have hyphens and underscores at random, so either
  /// stands for the other.
  [[nodiscard]] bool is_named(std::string_view other) const;
  /// Nothing if the value is none of true, yes, on, false, no, off or a number.
  [[nodiscard]] std::optional<bool> as_boolean() const;
};

/// What perf's configuration files say.
class Settings {
 public:
  /// Of two values for one name, that of the later file holds. A missing file is an empty one.
  explicit Settings(const std::vector<std::string>& paths);

  /// In the order of perf's list: by section, and then as they first appeared.
  [[nodiscard]] const std::vector<Setting>& all() const { return all_; }
  /// May be null.
  [[nodiscard]] const Setting* find(std::string_view name) const;
  /// The files and lines that were left out.
  [[nodiscard]] const std::vector<Error>& faults() const { return faults_; }

 private:
  void read(const std::string& path);
  void add(Setting setting);

  std::vector<Setting> all_;
  std::vector<Error> faults_;
};

constexpr const char* kSystemConfigPath = "/etc/perfconfig";
/// ~/.perfconfig. Throws Error if there is no home.
std::string user_config_path();
/// The file that PERF_CONFIG names, or else the system's and the user's, less those that
/// PERF_CONFIG_NOSYSTEM and PERF_CONFIG_NOGLOBAL rule out.
std::vector<std::string> config_paths();

/// Changes a file atomically, and keeps its other lines. The names are canonical.
void store_settings(const std::string& path, const std::vector<Setting>& changes);

}  // namespace reperf
