#pragma once

#include "reading/editing/record_edit.h"

namespace reperf {

/// Reads the session, and moves all that was mapped to addresses that tell nothing of where ASLR
/// had put it. An address outside every mapping becomes 0. Registers, JITs' files and samples with
/// physical addresses go. The copy must have no stack copies.
///
/// Throws for a recording that has addresses where they cannot be found, as in tracepoints' data.
std::unique_ptr<RecordEdit> hide_addresses(Session& session);

}  // namespace reperf
