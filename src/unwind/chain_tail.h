#pragma once

#include "unwind/code_sites.h"
#include "unwind/stack_end.h"
#include "unwind/stack_state.h"

namespace reperf {

/// The part of the kernel's frame-pointer chain that lies beyond the copy of the stack.
///
/// The chain holds return addresses, but not where they were found. The kernel's walk is repeated
/// within the copy to learn that. If it passes through the frame record that the unwinder could
/// not read, the next entry is that frame's caller. Each entry after it is true for as long as the
/// frames keep records: a record leads to the next record, past any frames that have none.
class ChainTail {
 public:
  /// `state` is that of the sampled frame.
  ChainTail(const Sample& sample, StackState state, const MachineRegisters& machine, u64 record);

  /// Appends the callers of `last` until there are `limit` frames. Returns how the stack ended, or
  /// nothing if the chain cannot be trusted to its end. Frames with no rule are taken to keep
  /// records if `trust_unruled`.
  std::optional<StackEnd> follow(CodeSites& sites, Resolver& resolver, const StackPlace& last,
                                 bool trust_unruled, size_t limit,
                                 std::vector<Frame>& frames) const;

 private:
  Words chain_;
  /// The entry that came from the record; past the end if none did.
  size_t next_;
};

}  // namespace reperf
