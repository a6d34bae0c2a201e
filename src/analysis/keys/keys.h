#pragma once

#include <algorithm>
#include <compare>
#include <string_view>
#include <vector>

#include "analysis/profile/profile.h"
#include "base/spreadsheet.h"
#include "base/text.h"
#include "base/text_buffer.h"

namespace reperf {

class SampleReader;
class Session;
struct SortKeys;

/// A key's value for one row. Rows are told apart by all its members.
struct KeyValue {
  i64 number = 0;
  std::string_view text;
  /// Set by keys whose values in different binaries are different things.
  const Binary* binary = nullptr;
};

/// Where a value is printed: a cell of a text table.
struct KeyCell {
  TextBuffer& out;
  size_t width = 0;
  /// What separates cells, if spaces do not.
  std::string_view separator;

  /// Where the cell begins in `out`.
  size_t start = out.size();

  /// Writes a name so that it stays text, and in this cell.
  void name(std::string_view text) const {
    if (separator.empty()) return out.put(text);
    out.put(out.size() == start ? unquoted_cell(text, separator)
                                : without_separator(text, separator));
  }
};

/// What a histogram's row shows of a key's number.
enum class InRow : u8 {
  as_it_is,
  /// The number times the row's samples.
  sum,
  /// The mean of its samples, which the key then does not tell apart. See kMeanScale.
  mean,
};

/// The numbers of a key that is shown as a mean are tenths.
constexpr u64 kMeanScale = 10;

/// A row of the key table: something that samples can be grouped by, in every view and export.
///
/// A key of a sample has `read` and `describe`, or else `locate` and `describe_place`; a key of a
/// frame has `of_place`. A key of a branch is one of a sample that needs the branch stack.
struct Key {
  /// As --sort has it.
  std::string_view name;
  std::string_view heading;

  /// Runs for each sample, so it only packs what `describe` needs into a number.
  u64 (*read)(SampleReader&, const SortKeys&) = nullptr;
  Label (*describe)(const Session&, u64 packed) = nullptr;
  /// The same for an address, whose binary, symbol and offset do not fit one number.
  Place (*locate)(SampleReader&) = nullptr;
  Label (*describe_place)(const Session&, const Place&) = nullptr;
  /// No later record changes a label, so each is described only once.
  bool is_final = false;
  InRow in_row = InRow::as_it_is;
  /// Values that `describe` finds alike may turn out to differ, once more records are known.
  bool settles_late = false;
  /// The PERF_SAMPLE_* field that it reads. If it is of no use without that: what the field tells,
  /// and the option that records it.
  u64 needs = 0;
  std::string_view tells;
  std::string_view recorded_by;

  /// `compare` must find no difference between the unnamed addresses of one binary.
  KeyValue (*of_place)(const Profile&, const Place&) = nullptr;
  Grain grain = Grain::binary;

  /// By default, values are ordered by text and then by number, and printed as their text.
  std::strong_ordering (*compare)(const KeyValue&, const KeyValue&) = nullptr;
  void (*print)(const KeyCell&, const KeyValue&) = nullptr;
  /// Given only where printing each value to measure it would be slow.
  size_t (*measure)(const KeyValue&) = nullptr;

  /// The names of a value's text and number in JSON and in labels; empty for what it lacks.
  std::string_view text_field;
  std::string_view number_field;
  /// The text for that field, if it is more than the value's own.
  std::string (*spell)(const KeyValue&) = nullptr;

  [[nodiscard]] bool is_of_sample() const { return of_place == nullptr; }
  [[nodiscard]] KeyValue value(const Profile& profile, LabelSetId labels, const Place& place) const;
  [[nodiscard]] std::strong_ordering order(const KeyValue& a, const KeyValue& b) const;
  void write(const KeyCell& cell, const KeyValue& value) const;
  [[nodiscard]] size_t width(const KeyValue& value) const;
  [[nodiscard]] std::string field_text(const KeyValue& value) const;
  /// As it is printed, without padding.
  [[nodiscard]] std::string text(const KeyValue& value) const;
};

/// The table's three parts, each in the file of its name, and all their rows.
std::span<const Key> key_table();
std::span<const Key> memory_key_table();
std::span<const Key> branch_key_table();
std::vector<const Key*> all_keys();

/// The rows that views refer to by name.
extern const Key& kCommKey;
extern const Key& kCommandLineKey;
extern const Key& kThreadKey;
extern const Key& kProcessKey;
extern const Key& kBinaryKey;
extern const Key& kSymbolKey;
/// Its label's number is a ThreadState.
extern const Key& kStateKey;
extern const Key& kPmuKey;
/// See vm_labels.h.
extern const Key& kVmKey;
extern const Key& kVcpuKey;

/// What each sample adds to its row.
enum class Weighing : u8 {
  periods,
  /// Its weight, which is the latency of its memory access (perf's --mem-mode).
  latencies,
  /// Each of its branches counts as a sample of period 1 (perf's --branch-stack).
  branches,
};

/// The keys that a view groups by.
struct SortKeys {
  std::vector<const Key*> list;
  /// Rows are ordered by this many of the keys before they are by weight.
  size_t before_weight = 0;
  /// The length of each value of the key `time`.
  u64 time_quantum = 100 * kNanosPerMilli;
  Weighing weighing = Weighing::periods;

  [[nodiscard]] auto begin() const { return list.begin(); }
  [[nodiscard]] auto end() const { return list.end(); }
  [[nodiscard]] bool has(const Key& key) const { return std::ranges::find(list, &key) != end(); }
  /// With those of `more` that it lacks at the end.
  [[nodiscard]] SortKeys with(std::initializer_list<const Key*> more) const;
  [[nodiscard]] Grain grain() const;
  [[nodiscard]] std::vector<const Key*> of_samples() const;
  [[nodiscard]] std::vector<const Key*> of_frames() const;

  /// Throws if the recording lacks a field that a key needs.
  void check_against(const Recording& recording) const;
};

/// Parses the value of --sort. After a leading '+', the keys add to `usual`. A key of a branch
/// makes branches count.
SortKeys parse_sort_keys(std::string_view text, SortKeys usual);

}  // namespace reperf
