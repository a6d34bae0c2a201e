#include "unwind/stack_state.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace reperf {
namespace {

constexpr u8 kX86ReturnAddress = 16;

std::optional<u64> return_address_by(std::vector<UnwindOperation> expression) {
  const UnwindRule rule{.cfa_register = UnwindRule::kByExpression,
                        .return_register = kX86ReturnAddress,
                        .registers = {{kX86ReturnAddress, UnwindRule::Kind::is_offset, 0}},
                        .expressions = {std::move(expression)}};
  return StackState(*machine_registers("x86_64", PERF_SAMPLE_REGS_ABI_64), Sample(),
                    ByteOrder::native, nullptr)
      .step(rule);
}

TEST(StackState, DuplicatesTheTopOfAnExpressionsStack) {
  EXPECT_EQ(return_address_by({{DW_OP_lit7, 0, 0}, {DW_OP_dup, 0, 0}, {DW_OP_mul, 0, 0}}), 49U);
  EXPECT_EQ(return_address_by({{DW_OP_dup, 0, 0}}), std::nullopt);
}

}  // namespace
}  // namespace reperf
