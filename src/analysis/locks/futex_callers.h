#pragma once

#include "analysis/locks/lock_chains.h"

namespace reperf {

/// What a futex call's chain says about the object that it waits on.
struct FutexCaller {
  LockType type = LockType::futex;
  /// The call came from within the C library, but the chain does not show from which function.
  bool is_cut_short = false;
  bool is_glibc = false;
  /// The chain ends before any frame of the program's.
  bool lacks_callers = false;
  /// The first frame outside the C library.
  size_t own_frames = 0;
  /// The library's function that the program called; empty if that is not known.
  std::string_view entry;
};

/// The operation alone does not tell: a barrier waits as a mutex does, and a timed mutex as a
/// condition. So this goes by the C library's frames. `value` is the call's `val`.
FutexCaller classify_futex_caller(const LockChain& chain, FutexOperation operation, u32 value);

struct UserStackText {
  /// From the library's entry outward, with inlined functions.
  std::vector<std::string> frames;
  /// The first of them that is the program's own, with its line if that is known. Empty if the
  /// chain lacks callers.
  std::string call_site;
};

UserStackText user_stack_text(const LockChain& chain, const FutexCaller& caller);

}  // namespace reperf
