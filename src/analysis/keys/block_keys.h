#pragma once

// A block is the code that ran straight through from one branch's target to the next branch. The
// processor gives its cycles with that second branch.

#include "analysis/keys/keys.h"

namespace reperf {

/// Of the block that ends in the branch that the reader is at. 0 if that block is not known, or
/// does not lie in one function.
u64 cycles_of_block(SampleReader& reader);

/// With this key, which is not in the table, each branch weighs those cycles.
extern const Key kBlockKey;

/// The keys and columns of --total-cycles.
SortKeys keys_for_blocks();

}  // namespace reperf
