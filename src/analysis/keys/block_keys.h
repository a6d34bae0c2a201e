#pragma once

// A block is the code that ran straight through from one branch's target to the next branch. The
// processor gives its cycles with that second branch.

#include "analysis/keys/keys.h"

namespace reperf {

struct CodeBlock {
  Place function;
  /// Of its first and last instruction, from the function's start.
  u32 first;
  u32 last;
};

/// The block that ends in the branch that the reader is at. Nothing if its start is not known, or
/// lies in another function: then a branch went unrecorded, as one into the kernel may.
std::optional<CodeBlock> block_before_branch(SampleReader& reader);
/// 0 if there is none.
u64 cycles_of_block(SampleReader& reader);

/// perf writes the offsets of a block's ends in decimal in `report`, and in hexadecimal in `diff`.
enum class OffsetBase : u8 { decimal, hexadecimal };

/// "FIRST -> LAST". Each end is its source line, or else FUNCTION+OFFSET.
std::string block_range_text(const Binary& binary, const CodeBlock& block, OffsetBase base);

/// With this key, which is not in the table, each branch weighs those cycles.
extern const Key kBlockKey;

/// The keys and columns of --total-cycles.
SortKeys keys_for_blocks();

}  // namespace reperf
