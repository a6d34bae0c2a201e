#pragma once

#include <memory>

#include "fleet/query/store_table.h"
#include "fleet/store/store_address.h"

namespace reperf {

/// Reads a store with the embedded DuckDB. `threads` is 0 for all CPUs.
std::unique_ptr<StoreTable> make_duckdb_table(const StoreAddress& address, unsigned threads);

}  // namespace reperf
