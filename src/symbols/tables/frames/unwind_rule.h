#pragma once

#include <array>
#include <compare>
#include <vector>
#include "base/types.h"

namespace reperf {

/// A step of a DWARF expression.
struct UnwindOperation {
  u8 code;
  u64 first;
  u64 second;

  auto operator<=>(const UnwindOperation&) const = default;
};

/// One row of DWARF call frame information (CFI): how to find the caller's registers at some
/// address. The CFA, or canonical frame address, is the stack pointer at the call.
struct UnwindRule {
  enum class Kind : u8 {
    /// The value is in memory at CFA + operand; or, for `is_offset`, is that sum itself.
    saved_at_offset,
    is_offset,
    /// The operand is another register.
    in_register,
    /// The operand is an index into `expressions`.
    saved_at_expression,
    is_expression,
  };

  struct Register {
    u8 number;
    Kind kind;
    i32 operand;

    auto operator<=>(const Register&) const = default;
  };

  /// Unless this is kByExpression, the CFA is that register plus the offset.
  u8 cfa_register = 0;
  u8 return_register = 0;
  /// There is no caller.
  bool outermost = false;
  /// The caller was interrupted, so its address is not one after a call.
  bool signal_frame = false;
  i32 cfa_offset = 0;
  /// These three are set only in a plain rule, whose CFA is a register plus an offset, and whose
  /// registers are all saved at offsets from that. The mask has those registers.
  u32 saved_mask = 0;
  /// From the CFA, if the return address is among them.
  i32 return_offset = 0;
  /// Places beyond the last register repeat it, so that a step can store them all without a loop.
  std::array<Register, 8> first_registers{};
  /// Registers that are not listed keep their values.
  std::vector<Register> registers;
  /// If `cfa_register` is kByExpression, the first of these gives the CFA.
  std::vector<std::vector<UnwindOperation>> expressions;

  static constexpr u8 kByExpression = 0xff;
  /// DWARF's numbers for general registers are below this on every architecture that we unwind.
  static constexpr u8 kRegisters = 32;

  // NOLINTNEXTLINE(readability-implicit-bool-conversion): the compiler compares the flags
  auto operator<=>(const UnwindRule&) const = default;
};

}  // namespace reperf
