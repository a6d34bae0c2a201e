#pragma once

#include <string>

#include "fleet/interval_profile.h"
#include "fleet/sql/duckdb.h"

namespace reperf {

/// The bytes of an agent's file, as layout.h describes it.
std::string encode_interval_file(DuckDb& database, const IntervalProfile& interval);

/// Its name in the store, from the result of `interval_name`.
std::string interval_file_name(std::string_view name);

}  // namespace reperf
