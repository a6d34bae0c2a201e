#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "fleet/sql/duckdb.h"

namespace reperf {

/// Knows which files hold which intervals, and a digest of each copy's rows. It enters a file only
/// after reading all of it, so what it knows can justify a deletion. Its tables are in the
/// database.
///
/// `rows` is SQL for a table with the columns of layout.h, and the name of each row's `file`.
class FileAudit {
 public:
  explicit FileAudit(DuckDb& database);

  /// Throws, and enters nothing, unless all these files are sound.
  void enter(const std::string& rows, std::span<const std::string> files);
  void forget(std::span<const std::string> files);
  [[nodiscard]] bool knows(const std::string& file) const { return sample_rows_.contains(file); }
  /// The file must be known.
  [[nodiscard]] u64 sample_rows(const std::string& file) const { return sample_rows_.at(file); }

  /// Those of the files of which each interval has an equal copy in a later file.
  std::set<std::string> replaced(std::span<const std::string> files);
  /// Those of which each interval has a copy there, equal or not.
  std::set<std::string> overshadowed(std::span<const std::string> files);
  /// The rows without those copies. It holds until the next call.
  std::string counted_rows(const std::string& rows);

  /// Whether the file has just the copies of the sources that `counted_rows` last let pass.
  bool is_merger_of(const std::string& file, std::span<const std::string> sources);

  /// The table of (file, interval_id, sample_rows, digest).
  static constexpr std::string_view kTable = "audited";

 private:
  std::set<std::string> with_later_copies(std::span<const std::string> files,
                                          std::string_view condition);

  DuckDb& database_;
  std::map<std::string, u64> sample_rows_;
};

/// SQL for a table of these texts.
std::string sql_text_table(std::span<const std::string> texts);

}  // namespace reperf
