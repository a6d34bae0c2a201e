#pragma once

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
  /// The CFA is a register plus an offset, and each listed register is saved at an offset from it.
  bool is_plain = false;
  i32 cfa_offset = 0;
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
