#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/strings/cpu_list.h"
#include "format/records/events/event_attr.h"

namespace reperf {

/// An event that a PMU names in sysfs.
struct PmuAlias {
  std::string name;
  /// Such as "event=0x3c,umask=1".
  std::string terms;
  double scale = 1;
  std::string unit;
  bool gauge = false;
};

/// One directory of /sys/bus/event_source/devices. Its files are read when asked for.
class Pmu {
 public:
  Pmu(std::string name, std::string directory)
      : name_(std::move(name)), directory_(std::move(directory)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] u32 type() const;

  /// The file "cpumask" of an uncore PMU: one CPU for each part of the machine that it counts for.
  [[nodiscard]] std::optional<CpuList> representative_cpus() const;
  /// The file "cpus" of the PMU of one kind of core: those cores.
  [[nodiscard]] std::optional<CpuList> core_cpus() const;

  /// Whether it counts hardware events for the cores.
  [[nodiscard]] bool is_core() const;

  /// A number in the folder "caps", such as max_precise; 0 if there is none.
  [[nodiscard]] u64 capability(std::string_view name) const;

  [[nodiscard]] bool has_alias(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> alias_names() const;
  [[nodiscard]] PmuAlias read_alias(const std::string& name) const;
  /// Names are matched without regard to case.
  [[nodiscard]] std::optional<PmuAlias> find_alias(std::string_view name) const;

  [[nodiscard]] std::vector<std::string> field_names() const;
  [[nodiscard]] bool has_field(std::string_view name) const;
  /// Stores a value in the config bits that a field occupies. False if there is no such field.
  bool set_field(std::string_view field, u64 value, EventAttr& attr) const;

 private:
  [[nodiscard]] std::optional<CpuList> cpu_list(std::string_view file) const;

  std::string name_;
  std::string directory_;
  mutable std::optional<u32> type_;
};

/// A machine's PMUs, in the order of their names and numbers.
class PmuCatalog {
 public:
  PmuCatalog();
  explicit PmuCatalog(std::string sysfs) : sysfs_(std::move(sysfs)) {}

  [[nodiscard]] const std::vector<Pmu>& all() const;

  /// The PMU of that name, or else all that match it apart from their number or the prefix
  /// "uncore_": "imc" finds uncore_imc_0 and uncore_imc_1. Wildcards work too. A number may be
  /// hexadecimal, or lack the underscore.
  [[nodiscard]] std::vector<const Pmu*> matching(std::string_view pattern) const;

  /// The boxes of the same family as this one, itself included.
  [[nodiscard]] std::vector<const Pmu*> family_of(const Pmu& box) const;
  /// Null if there is none.
  [[nodiscard]] const Pmu* of_type(u32 type) const;

  /// The core PMUs of a machine with several kinds of core; otherwise empty.
  [[nodiscard]] const std::vector<const Pmu*>& hybrid_cores() const;

  /// Whether anything here counts hardware events for the cores.
  [[nodiscard]] bool has_core_pmu() const;
  /// Whether a core PMU has Intel's event `slots`, which the top-down events need.
  [[nodiscard]] bool has_slots() const;

 private:
  std::string sysfs_;
  mutable std::optional<std::vector<Pmu>> pmus_;
  mutable std::optional<std::vector<const Pmu*>> hybrid_cores_;
  mutable std::optional<bool> has_core_pmu_;
};

/// The config word of that name ("config", "config1"...), or null.
u64* config_word(EventAttr& attr, std::string_view name);

bool matches_glob(std::string_view pattern, const std::string& text);

}  // namespace reperf
