#pragma once

#include "reading/session/session.h"

namespace reperf {

/// Loads side by side the tables of the binaries in which many of these samples lie. Workers would
/// otherwise all ask for the busiest binary first, and wait while one of them loads it.
void preload_busy_binaries(const Session& session, std::span<const TimedRecord> samples,
                           SymbolNeeds needs);

}  // namespace reperf
