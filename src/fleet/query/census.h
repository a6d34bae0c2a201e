#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "fleet/query/question.h"
#include "fleet/sql/engine.h"

namespace reperf {

/// What the interval rows of some files say about a selection.
struct Census {
  struct File {
    i64 version = 0;
    bool has_impossible_values = false;
    /// Its selected intervals, and those of them that no later file has.
    u64 selected = 0;
    u64 counted = 0;
  };

  /// Those that have intervals, by name.
  std::map<std::string, File> files;
  /// Of the copies that count. See QuestionSql for the checksum.
  u64 checksum = 0;
  u64 sample_rows = 0;
  u64 lost = 0;
  std::map<std::string, HostCoverage> hosts;
  /// Of users' labels, in the selected time.
  std::set<std::string> label_names;

  /// Takes a row of QuestionSql::census.
  void add(std::span<const SqlValue> row);

  /// The files in which all selected intervals count, or else those in which only some do.
  [[nodiscard]] std::vector<std::string> counted_files(bool wholly) const;
  [[nodiscard]] std::vector<std::string> selected_files() const;
  /// In order, and with printable names.
  [[nodiscard]] std::vector<HostCoverage> coverage() const;
  /// Throws if the question names a label that is not there.
  void check_labels(const Question& question) const;
};

}  // namespace reperf
