#pragma once

#include <optional>
#include <string>

#include "fleet/interval_profile.h"
#include "fleet/sql/duckdb.h"
#include "fleet/store/layout.h"

namespace reperf {

/// The bytes of an agent's file, as layout.h describes it.
std::string encode_interval_file(DuckDb& database, const IntervalProfile& interval);

/// Its name in the store, from the result of `interval_name`.
std::string interval_file_name(std::string_view name);

/// What a profile's rows say where its labels do not.
struct ProfileOrigin {
  std::string host;
  /// In nanoseconds since 1970; without it, such rows have no time.
  std::optional<i64> start;
  /// Turns the number of a label `time` into the same.
  i64 clock_offset = 0;
};

/// The bytes of a file that stands alone, with the columns of the view `profiles`. The profile has
/// whole chains. A label named host, time or like one of `kRowLabels` fills that column, and any
/// other goes into `labels`.
std::string encode_profile_file(DuckDb& database, const Profile& profile,
                                const ProfileOrigin& origin);

/// SQL for the `stack_id` of the columns stack, binaries and kinds. Any process can choose its
/// functions' names, so the digest is one for which nobody can match another's stack.
constexpr std::string_view kStackIdSql =
    "('0x' || left(sha256(concat_ws(chr(10), stack, binaries, kinds)), 16))::UBIGINT::BIT::BIGINT";

/// The columns that each kind of row has, besides its version and kind.
constexpr std::string_view kIntervalColumns =
    "interval_id time host labels length_ms cpus lost sample_rows";
constexpr std::string_view kSampleColumns =
    "interval_id time host labels event weight_unit comm unit container pod vm state samples "
    "weight stack_id";
constexpr std::string_view kStackColumns = "stack_id stack binaries kinds";

std::string_view duckdb_type(StoreType type);

/// A SELECT list with all of `kStoreColumns` for one kind of row. The `present` columns are taken
/// by their names, and the others are NULL.
std::string store_row_sql(std::string_view kind, std::string_view present);

}  // namespace reperf
