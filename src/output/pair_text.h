#pragma once

#include <string>
#include "analysis/pairer.h"

namespace reperf {

struct PairStyle {
  /// Owners are VMs and vCPUs, not processes and threads.
  bool of_guests = true;
  /// The durations are those of the guest's runs.
  bool guest_time = false;
  bool percentiles = false;
  bool histogram = false;
  PairFilter filter;
};

/// The text of `perf kvm stat report`, once for each section.
std::string pair_text(const PairTable& table, const PairStyle& style);
std::string slow_pair_text(const SlowPair& pair, const PairStyle& style);

/// "VM 12 (web), VCPU 0" or "process 12 (make), thread 13"; empty for no owner.
std::string owner_text(const PairOwner& owner, bool of_guests);

}  // namespace reperf
