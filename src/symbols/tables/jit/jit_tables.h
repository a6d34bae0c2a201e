#pragma once

#include <optional>
#include "symbols/tables/dwarf/source_map.h"
#include "symbols/tables/frames/unwind_rule.h"
#include "symbols/tables/jit/jit_symbols.h"

namespace reperf {

// Lookups in the tables that a jitdump has for each function. A table is parsed when it is asked,
// since few functions ever are, and callers keep the answers. Damage gives no answer.

/// The dump was read with JitTables::lines. The result points into it.
std::optional<SourceFrame> find_jit_line(const JitDump& dump, u64 place);

/// The dump was read with JitTables::unwinding.
std::optional<UnwindRule> find_jit_unwind_rule(const JitDump& dump, u64 place);

}  // namespace reperf
