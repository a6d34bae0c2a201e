#pragma once

// The layout of a store: Parquet files in folders named day=YYYY-MM-DD, by the UTC day on which
// their intervals began. All files have the same columns, and `kind` says what a row is:
//
//   interval  an agent watched a host from `time` for `length_ms`, whether or not anything ran
//   sample    the samples of one interval that agree in event, labels and stack
//   stack     the texts of a `stack_id`, in a merged file, whose sample rows lack them
//
// Objects cannot be replaced many at a time, so an interval may be in several files: while a day
// is merged, after that was killed, or when it was sent twice. Three rules make that harmless.
//   1. A file has all the rows of each of its intervals, and the texts of all its stacks.
//   2. Copies are equal, and a reader counts one: that in the file whose name sorts last.
//   3. A file is deleted only when each of its intervals is in a file whose name sorts later.

#include <array>
#include <string_view>

#include "base/types.h"

namespace reperf {

constexpr i32 kStoreVersion = 1;

/// The labels that differ from row to row. Each is a column, and a sort key of that name.
constexpr std::array<std::string_view, 6> kRowLabels{"comm", "unit", "container",
                                                     "pod",  "vm",   "state"};

enum class StoreType : u8 { text, int32, int64, time };

struct StoreColumn {
  std::string_view name;
  StoreType type;
};

/// A column that does not belong to a row's kind is NULL there.
constexpr std::array<StoreColumn, 24> kStoreColumns{{
    // Every row.
    {"version", StoreType::int32},
    {"kind", StoreType::text},
    // Intervals and samples. `time` is in UTC, in whole milliseconds. `labels` is a JSON object of
    // texts, with sorted keys and no spaces.
    {"interval_id", StoreType::int64},
    {"time", StoreType::time},
    {"host", StoreType::text},
    {"labels", StoreType::text},
    // Intervals. `sample_rows` is the number of its sample rows.
    {"length_ms", StoreType::int64},
    {"cpus", StoreType::int32},
    {"lost", StoreType::int64},
    {"sample_rows", StoreType::int64},
    // Samples. `weight_unit` is "nanoseconds" or "count". A label that does not apply is empty.
    {"event", StoreType::text},
    {"weight_unit", StoreType::text},
    {"comm", StoreType::text},
    {"unit", StoreType::text},
    {"container", StoreType::text},
    {"pod", StoreType::text},
    {"vm", StoreType::text},
    {"state", StoreType::text},
    {"samples", StoreType::int64},
    {"weight", StoreType::int64},
    // Samples and stacks: 64 bits of a digest of the three texts.
    {"stack_id", StoreType::int64},
    // Stacks, and the samples of an agent's own file. From the root: the functions and their
    // binaries, each joined by ';', and one of `kKindLetters` for each frame.
    {"stack", StoreType::text},
    {"binaries", StoreType::text},
    {"kinds", StoreType::text},
}};

/// By CodeKind.
constexpr std::string_view kKindLetters = "ukgjio";

/// A VM's counter is a sample row whose event starts with this. It has no samples, and empty texts
/// for its stack.
constexpr std::string_view kVmCounterPrefix = "vm:";

/// An agent's file is DAY/interval-NAME.parquet, and a merged one DAY/merged-GENERATION-ID.parquet,
/// which sorts after it and after those of earlier generations.
constexpr std::string_view kIntervalFilePrefix = "interval-";
constexpr std::string_view kMergedFilePrefix = "merged-";

}  // namespace reperf
