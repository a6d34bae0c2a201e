#pragma once

#include <string>
#include <string_view>

#include "fleet/query/question.h"
#include "fleet/sql/engine.h"

namespace reperf {

/// The first column of a census says what the others are.
enum class CensusRow : u8 {
  /// File, newest version, intervals with impossible values.
  file,
  /// File, selected intervals, those whose copy in this file counts, and for the latter their
  /// checksum, sample rows and lost samples.
  choice,
  /// Host, from and to in milliseconds, intervals. The numbers are NULL outside the selected time.
  span,
  /// The keys of one set of users' labels in the selected time, as {"a","b"}.
  label_names,
};

/// The columns of `sums`. A row of texts has no checksum.
struct SumColumn {
  enum : u8 {
    checksum,
    stack_id,
    /// 0 for the rows that the question does not ask for. They have no stack and no keys.
    is_wanted,
    samples,
    /// The bits from 32 up, and those below.
    weight_high,
    weight_low,
    event,
    weight_unit,
    kinds,
    first_key,
    stack = event,
    binaries = weight_unit,
  };
};

/// Whether it is a column of the store, and not a user's label.
bool is_column_label(std::string_view name);

/// The value of a user's label, from its JSON without the quotes, which is how `sums` gives it.
std::string label_from_json(std::string_view json);

/// The statements that answer a question. Each `rows` is a result of StoreTable::rows_of.
///
/// A checksum is a sum over sample rows, of a number that depends on the row's interval. The
/// intervals say what it must be, so one pass over the samples both sums them and shows that none
/// is missing, doubled or impossible.
class QuestionSql {
 public:
  /// The most rows of sums in an answer.
  static constexpr u64 kMostRows = 10'000'000;

  QuestionSql(const Question& question, Dialect dialect) : question_(question), dialect_(dialect) {}

  /// Reads the interval rows: see CensusRow.
  [[nodiscard]] std::string census(std::string_view rows) const;
  /// Tells how many sample rows the census found.
  void expect(u64 sample_rows) { sample_rows_ = sample_rows; }
  /// About how many rows `sums` would give. Empty unless that is worth asking.
  [[nodiscard]] std::string estimate(std::string_view rows) const;
  /// See SumColumn. With `rivals`, an interval counts only where it is in the last of those files
  /// that has it. Past kMostRows, it gives one more.
  [[nodiscard]] std::string sums(std::string_view rows, std::string_view rivals = {}) const;
  /// Rows like those of `sums`, but one for each event and `is_wanted`. Empty unless there are so
  /// many rows that `sums_of_event` saves more than this costs.
  [[nodiscard]] std::string totals(std::string_view rows) const;
  /// Only the wanted rows of one event, and with checksums of 0. Summing waits for memory, so
  /// these narrower rows take a third less time. `has_others` if there are other rows.
  [[nodiscard]] std::string sums_of_event(std::string_view rows, std::string_view event,
                                          std::string_view weight_unit, bool has_others) const;
  /// A file and what is wrong with it, for each that makes `sums` disagree with the census.
  [[nodiscard]] std::string faults(std::string_view rows) const;
  /// A host, and the first and last millisecond of its intervals, whatever the selection.
  [[nodiscard]] std::string extent(std::string_view rows) const;
  /// The id of each interval, whatever the selection.
  [[nodiscard]] static std::string interval_ids(std::string_view rows);
  [[nodiscard]] static std::string newest_version(std::string_view rows);

 private:
  [[nodiscard]] std::string milliseconds() const;
  [[nodiscard]] std::string period() const;
  [[nodiscard]] std::string low_bits(std::string_view number, unsigned bits) const;
  [[nodiscard]] std::string interval_checksum() const;
  [[nodiscard]] std::string sample_checksum() const;
  [[nodiscard]] std::string label(std::string_view name) const;
  [[nodiscard]] std::string one_of(const std::vector<std::string>& texts) const;
  [[nodiscard]] std::string conditions(bool of_rows) const;
  [[nodiscard]] std::string in_time() const;
  [[nodiscard]] std::string selected(std::string_view kind) const;
  [[nodiscard]] std::string wanted() const;
  [[nodiscard]] std::string counted_samples() const;
  [[nodiscard]] std::string wide_weight() const;
  [[nodiscard]] std::string weight_halves() const;
  [[nodiscard]] std::string stack_of_row() const;
  [[nodiscard]] std::string key_value(const Key& key) const;
  [[nodiscard]] bool sums_by_function() const;
  [[nodiscard]] std::string innermost_texts() const;
  [[nodiscard]] std::string has_texts() const;
  [[nodiscard]] std::string functions(std::string_view rows) const;
  [[nodiscard]] std::string texts_of_sums(std::string_view rows) const;
  [[nodiscard]] std::string texts(std::string_view rows, size_t keys) const;

  const Question& question_;
  Dialect dialect_;
  u64 sample_rows_ = 0;
};

}  // namespace reperf
