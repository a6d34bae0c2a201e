#pragma once

#include "unwind/machine_code.h"

// Unwind rules for code that has none, worked out from its instructions.
//
// We run the code on symbolic values, such as "the stack pointer at the start, plus 24", along
// every path, for at most 16,384 instructions. A path to a return shows where the caller's frame
// is. For code that never returns, a path from the function's start shows the same. Either can be
// fooled, above all by a call that does not come back, so the results are guesses to be checked.

namespace reperf {

/// `after_call` says that `offset` is where a call returns to.
std::optional<UnwindRule> rule_from_return(MachineCode& code, FileOffset offset, bool after_call);
/// Looks for the function's start in the 2 KiB before the offset.
std::optional<UnwindRule> rule_from_prologue(MachineCode& code, FileOffset offset, bool after_call);

/// Whether the function may end in a tail call to a place that its code does not name.
bool may_tail_call_anywhere(MachineCode& code, FileOffset function);
/// How far the function's frame pointer lies above its stack pointer when it calls.
std::optional<i64> frame_record_height(MachineCode& code, FileOffset function);

}  // namespace reperf
