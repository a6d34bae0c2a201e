#pragma once

#include <vector>
#include "history/resolver.h"
#include "unwind/stack_end.h"
#include "unwind/stack_state.h"

namespace reperf {

struct UnwindResult {
  StackEnd end = StackEnd::complete;
  /// The stack pointer of the first frame and of the last.
  Address lowest{};
  Address highest{};
  /// Some frame had no rules, so its caller was a guess from conventions.
  bool guessed = false;
};

/// Finds a sample's user frames from its registers and its copy of the stack (--call-graph dwarf).
///
/// Each frame is left by its binary's unwind rule or, without one, by convention: a signal
/// trampoline, a PLT stub or the frame pointer. Looking up a rule takes a lock, so rules are kept
/// in a direct-mapped cache, and each worker has its own Unwinder.
class Unwinder {
 public:
  Unwinder(std::string_view architecture, ByteOrder order)
      : machine_(machine_registers(architecture)), order_(order) {}

  static bool applies_to(const Sample& sample) {
    return sample.user_regs.abi != 0 && !sample.user_stack.empty() && !is_guest(sample.mode);
  }

  /// Appends the frames, innermost first; a caller's address is that of its call's last byte. The
  /// resolver has entered the sample's thread. `used` is as for StackState.
  UnwindResult unwind(Resolver& resolver, const Sample& sample, size_t most_frames,
                      std::vector<Frame>& frames, std::vector<u32>* used = nullptr);

 private:
  struct CachedRule {
    const Binary* binary = nullptr;
    u64 offset = 0;
    const UnwindRule* rule = nullptr;
  };

  const UnwindRule* rule_for(const Frame& frame);
  std::optional<u64> step_without_rule(StackState& state, const Frame& frame,
                                       bool& interrupted) const;

  const MachineRegisters* machine_;
  ByteOrder order_;
  std::vector<CachedRule> cache_;
};

}  // namespace reperf
