#pragma once

#include <vector>
#include "unwind/code_sites.h"
#include "unwind/stack_end.h"
#include "unwind/stack_state.h"

namespace reperf {

struct UnwindResult {
  StackEnd end = StackEnd::complete;
  /// The stack pointer of the first frame and of the last.
  Address lowest{};
  Address highest{};
  /// Some frame had no rules, so its caller was a guess.
  bool guessed = false;
};

/// Finds a sample's user frames from its registers and its copy of the stack (--call-graph dwarf).
///
/// Each frame is left by its binary's unwind rule or, without one, by a guess (CallerSearch). Where
/// the copy ends, the kernel's frame-pointer chain may go on (ChainTail). Each worker has its own
/// Unwinder, for the sake of its caches.
class Unwinder {
 public:
  Unwinder(std::string_view architecture, ByteOrder order);

  static bool applies_to(const Sample& sample) {
    return sample.user_regs.abi != 0 && !sample.user_stack.empty() && !is_guest(sample.mode);
  }

  /// Appends the frames, innermost first; a caller's address is that of its call's last byte. The
  /// resolver has entered the sample's thread. `used` is as for StackState.
  UnwindResult unwind(Resolver& resolver, const Sample& sample, size_t most_frames,
                      std::vector<Frame>& frames, std::vector<u32>* used = nullptr);

 private:
  struct Machine {
    const MachineRegisters* registers;
    /// Made on first use.
    std::optional<CodeSites> sites;
  };

  /// For 64-bit tasks, and for 32-bit ones.
  std::array<Machine, 2> machines_;
  ByteOrder order_;
};

}  // namespace reperf
