#pragma once

#include <span>
#include <string>
#include <vector>
#include "analysis/locks/lock_rules.h"
#include "analysis/locks/lock_table.h"
#include "symbols/binary.h"

namespace reperf {

struct LockFrame {
  Address address{};
  /// Null where frames are missing; `name` then says so.
  const Binary* binary = nullptr;
  /// In the binary.
  u64 offset = 0;
  /// Empty if it has none.
  std::string_view name;
  u32 symbol_offset = 0;
  bool after_call = false;
};

/// A call chain at which locks were asked for or released.
struct LockChain {
  /// Innermost first.
  std::vector<LockFrame> frames;
  /// lockdep's name for the lock. Safe to print.
  std::string lock_name;
};

/// The frames that are no part of the locking itself, after the first `skip`.
std::vector<LockFrame> kernel_lock_callers(const LockChain& chain, u32 skip);
/// "function+0x1f", or empty.
std::string frame_with_offset(const LockFrame& frame);
/// From the flags of contention_begin.
LockType kernel_lock_type(u32 flags);

}  // namespace reperf
