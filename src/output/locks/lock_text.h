#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/locks/lock_table.h"

namespace reperf {

struct LockStyle {
  std::vector<LockMeasure> columns;
  /// Stands between cells in place of the padding; times are then in nanoseconds.
  std::optional<std::string> separator;
  bool headings = true;
  /// The kernel's stacks are shown, and all of a program's in place of the heaviest.
  bool verbose = false;
};

/// The text of `perf lock report`.
std::string lock_report_text(const LockTable& table, const LockQuery& query,
                             const LockStyle& style);
/// The text of `perf lock contention`.
std::string lock_contention_text(const LockTable& table, const LockQuery& query,
                                 const LockStyle& style);
/// A program's locks in the same manner, by section, each with its stacks.
std::string user_lock_text(const LockTable& table, const LockQuery& query, const LockStyle& style);
/// The two lists of `perf lock info`.
std::string lock_threads_text(LockTable table, bool has_heading);
std::string lock_map_text(LockTable table, bool has_heading);
/// One line.
std::string lock_json(const LockTable& table, const LockQuery& query);

}  // namespace reperf
