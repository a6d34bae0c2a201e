#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/strings/cpu_list.h"

namespace reperf {

/// Where a metric's events are counted.
struct MetricTarget {
  /// Whole CPUs, and not tasks.
  bool cpu_wide = false;
  /// Set if not all.
  std::optional<CpuList> cpus;
};

class PmuCatalog;

/// The values of a formula's literals, such as #smt_on. Each is looked up once, when it is needed.
class MachineLiterals {
 public:
  MachineLiterals(MetricTarget target, const PmuCatalog& pmus)
      : target_(std::move(target)), pmus_(pmus) {}

  /// `name` is in lower case, without the sign.
  std::optional<double> value_of(std::string_view name);

 private:
  [[nodiscard]] std::optional<double> look_up(std::string_view name) const;

  MetricTarget target_;
  const PmuCatalog& pmus_;
  std::map<std::string, std::optional<double>, std::less<>> known_;
};

bool is_smt_on();

}  // namespace reperf
