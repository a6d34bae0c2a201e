#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "fleet/sql/duckdb.h"
#include "fleet/store/store_address.h"

// What queries and compaction both need to have DuckDB read a store's files, any of which may be
// damaged or foreign. Names are below the store's address.

namespace reperf {

/// The path as a pattern that matches only itself, for DuckDB takes every path as one.
std::string literal_pattern(std::string_view path);
/// A list of these files for DuckDB's read_parquet. Its `filename` is ADDRESS/NAME.
std::string sql_file_list(const StoreAddress& address, std::span<const std::string> names);

/// Throws unless each of these files has just the columns and types of layout.h. DuckDB would cast
/// them to those of the first.
void check_store_columns(DuckDb& database, const StoreAddress& address,
                         std::span<const std::string> names);
/// Whether a file may be the cause of DuckDB's failure, as opposed to the machine or the server.
bool may_blame_store_file(const StoreAddress& address, const Error& failure);

/// Throws if the file's version is newer than `kStoreVersion`.
void refuse_newer_file(std::string_view file, i64 version);

}  // namespace reperf
