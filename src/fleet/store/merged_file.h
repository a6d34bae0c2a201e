#pragma once

#include <optional>
#include <string>

#include "fleet/sql/duckdb.h"

namespace reperf {

/// A merged file, without a name. `rows` is SQL for a table with the columns of layout.h, which has
/// each interval once, and the texts of its stacks in any of its rows.
UniqueFd write_merged_file(DuckDb& database, const std::string& rows);

constexpr u32 kLastGeneration = 999'999;

/// A new name, below the store's address.
std::string merged_file_name(std::string_view day, u32 generation);
/// Nothing if that function cannot have given the name.
std::optional<u32> generation_of_file(std::string_view name);

}  // namespace reperf
