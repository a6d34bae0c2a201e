#include "format/files/sources/expansion_budget.h"

#include <algorithm>

#include "base/strings/formatted.h"

namespace reperf {

u64 ExpansionCost::price() const {
  return std::max((bytes + kMaxExpansion - 1) / kMaxExpansion,
                  (costly_records + kMaxCostlyPerByte - 1) / kMaxCostlyPerByte);
}

void ExpansionBudget::earn(u64 compressed_bytes) {
  bytes_ += kMaxExpansion * compressed_bytes;
  bytes_in_round_ += kMaxExpansion * compressed_bytes;
  costly_records_ += kMaxCostlyPerByte * compressed_bytes;
}

std::string ExpansionBudget::spend(const ExpansionCost& cost) {
  if (cost.bytes > std::min(bytes_, bytes_in_round_))
    return formatted("the data expands more than {}-fold", kMaxExpansion);
  if (cost.costly_records > costly_records_) {
    return formatted("each byte expands to more than {} records that are no samples",
                     kMaxCostlyPerByte);
  }
  bytes_ -= cost.bytes;
  bytes_in_round_ -= cost.bytes;
  costly_records_ -= cost.costly_records;
  if (cost.ends_round) end_round();
  return {};
}

void ExpansionBudget::end_round() { bytes_in_round_ = std::max(bytes_in_round_, kRoundAllowance); }

}  // namespace reperf
