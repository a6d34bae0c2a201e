#include "format/records/samples/branches.h"

#include <array>

namespace reperf {

std::string_view BranchFlags::speculation_name() const {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"});
  return kNames[field(24, 2)];
}

std::string_view branch_type_name(u64 type) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"",           "COND",    "UNCOND", "IND",       "CALL",       "IND_CALL",
       "RET",        "SYSCALL", "SYSRET", "COND_CALL", "COND_RET",   "ERET",
       "IRQ",        "SERROR",  "NO_TX",  "",          "FAULT_ALGN", "FAULT_DATA",
       "FAULT_INST", "ARCH_1",  "ARCH_2", "ARCH_3",    "ARCH_4",     "ARCH_5"});
  return type < kNames.size() ? kNames[type] : "";
}

}  // namespace reperf
