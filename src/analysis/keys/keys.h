#pragma once

#include <algorithm>
#include <compare>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/profile/profile.h"
#include "base/strings/pattern.h"
#include "base/strings/spreadsheet.h"
#include "base/strings/text.h"
#include "base/strings/text_buffer.h"

namespace reperf {

class LabelReader;
class SampleReader;
class Session;
struct SortKeys;
struct TraceEvents;
struct TraceFieldChoice;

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

  // With the rest, the key sums up a row's samples and does not tell them apart.

  /// Their mean. Labels and values are in units of 1 / kMeanScale.
  mean,
  /// A quotient of two sums. Labels are from `pack_ratio`, and values from `scaled_ratio`.
  ratio,
  total,
  /// How the row's weight divides among the key's `classes`. A label's number says which.
  shares,
};

constexpr u64 kMeanScale = 10;
constexpr u64 kRatioScale = 100;

constexpr u64 pack_ratio(u64 dividend, u64 divisor) { return dividend << 32 | divisor; }
/// In units of 1 / kRatioScale; negative if there is nothing to divide by.
constexpr i64 scaled_ratio(u64 dividend, u64 divisor) {
  return divisor == 0 ? -1 : static_cast<i64>((dividend * kRatioScale + divisor / 2) / divisor);
}

/// A row of the key table: something that samples can be grouped by, in every view and export.
///
/// A key of a sample has `read` and `describe`, or `locate` and `describe_place`, or
/// `make_reader`; a key of a frame has `of_place`.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows name the members in this order.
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
  /// For a key that must remember things from sample to sample.
  std::unique_ptr<LabelReader> (*make_reader)(const Key&, const SortKeys&,
                                              const Session&) = nullptr;
  /// Set for a field of tracepoints: see trace_keys.h.
  const TraceFieldChoice* trace_field = nullptr;
  /// It reads the branch that the reader is at, so it makes branches count.
  bool is_of_branch = false;
  /// No later record changes a label, so each is described only once.
  bool is_final = false;
  InRow in_row = InRow::as_it_is;
  std::span<const std::string_view> classes;
  /// Values that `describe` finds alike may turn out to differ, once more records are known.
  bool settles_late = false;
  /// The PERF_SAMPLE_* field that it reads. If it is of no use without that: what the field tells,
  /// and the option that records it.
  u64 needs = 0;
  /// Or else the records that it follows, in time order.
  std::optional<AttrFlag> follows;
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
  bool aligns_right = false;
  size_t least_width = 0;

  /// The names of a value's text and number in JSON and in labels; empty for what it lacks.
  std::string_view text_field;
  std::string_view number_field;
  /// The text for that field, if it is more than the value's own.
  std::string (*spell)(const KeyValue&) = nullptr;
  /// It reads only the thread's ids and name, so a run of one thread's samples is read once.
  bool is_of_thread = false;

  [[nodiscard]] bool is_of_sample() const { return of_place == nullptr; }
  [[nodiscard]] bool is_summed() const { return in_row > InRow::sum; }
  /// For a table of these events; empty if it says nothing about any of them.
  [[nodiscard]] std::string heading_for(std::span<const ProfileEvent> events) const;
  [[nodiscard]] KeyValue value(const Profile& profile, LabelSetId labels, const Place& place) const;
  [[nodiscard]] std::strong_ordering order(const KeyValue& a, const KeyValue& b) const;
  void write(const KeyCell& cell, const KeyValue& value) const;
  [[nodiscard]] size_t width(const KeyValue& value) const;
  [[nodiscard]] std::string field_text(const KeyValue& value) const;
  /// As it is printed, without padding.
  [[nodiscard]] std::string text(const KeyValue& value) const;
};

/// Completes a row that is of no use without one of these PERF_SAMPLE_* fields.
constexpr Key needing(u64 fields, std::string_view tells, std::string_view option, Key key) {
  key.needs = fields;
  key.tells = tells;
  key.recorded_by = option;
  return key;
}

/// The table's parts, each in the file of its name, and one row for each of their names.
std::span<const Key> key_table();
std::span<const Key> context_key_table();
std::span<const Key> trace_key_table();
std::span<const Key> memory_key_table();
std::span<const Key> share_key_table();
std::span<const Key> branch_key_table();
std::span<const Key> block_key_table();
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
extern const Key& kTimeKey;
extern const Key& kBinarySizeKey;
/// Its label's number is 0 for a sample without a parent.
extern const Key& kParentKey;
extern const Key& kParallelismKey;
/// These are not in the table, and stand in for `dso` and `time` if an option asks for more detail.
extern const Key kBinaryPathKey;
extern const Key kNanosecondTimeKey;

/// A sum that each row has.
enum class Figure : u8 {
  none,
  /// Shares of the event's period. Those of children include the row's callees.
  overhead,
  children,
  /// The same for elapsed time: each period counts by `latency_of`.
  latency,
  latency_children,
  /// The part of the overhead at one privilege level.
  kernel,
  user,
  guest_kernel,
  guest_user,
  samples,
  period,
  /// For rows of blocks: see block_keys.h.
  cycles_share,
  cycles,
  mean_cycles_share,
  mean_cycles,
};

/// As --sort and --fields have it.
std::string_view figure_name(Figure figure);

/// A period's part in the elapsed time while that many threads ran, in a unit so small that little
/// is lost in the division.
constexpr u64 latency_of(u64 period, u64 parallelism) { return period * 720 / parallelism; }

/// What a word of --sort or --fields stands for: a key, or else a figure.
struct Field {
  const Key* key = nullptr;
  Figure figure = Figure::none;

  bool operator==(const Field&) const = default;
};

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
  /// Rows are ordered by this many of `order` before they are by weight.
  size_t before_weight = 0;
  /// The length of each value of the key `time`.
  u64 time_quantum = 100 * kNanosPerMilli;
  Weighing weighing = Weighing::periods;
  /// What the user named, in --sort and then in --fields.
  std::vector<Field> order;
  /// The columns that --fields names. Unless they are the only ones, they follow the usual figures.
  std::vector<Field> fields;
  bool only_fields = false;
  /// In a hierarchy, each of these shares the level of the key before it.
  std::vector<const Key*> joined;
  /// What the key `parent` looks for in a call chain, and from which end.
  std::optional<Pattern> parent;
  bool outermost_parent = false;
  /// Tracepoints' values are shown without their print formats.
  bool raw_trace = false;
  /// The keys that are not in the table. A profile that has them must not outlive every copy.
  std::vector<std::shared_ptr<const Key>> own_keys;

  [[nodiscard]] auto begin() const { return list.begin(); }
  [[nodiscard]] auto end() const { return list.end(); }
  [[nodiscard]] bool has(const Key& key) const { return std::ranges::find(list, &key) != end(); }
  /// With those of `more` that it lacks at the end.
  [[nodiscard]] SortKeys with(std::initializer_list<const Key*> more) const;
  [[nodiscard]] bool names(Figure figure) const;
  [[nodiscard]] bool needs_time_order() const;
  [[nodiscard]] Grain grain() const;
  [[nodiscard]] std::vector<const Key*> of_samples() const;
  [[nodiscard]] std::vector<const Key*> of_frames() const;
  void replace(const Key& key, const Key& other);

  /// Throws if the recording lacks a field that a key needs.
  void check_against(const Recording& recording) const;
};

/// Parses the value of --sort. After a leading '+', the keys add to `usual`. A key of a branch
/// makes branches count. With `tracepoints`, their fields are keys too.
SortKeys parse_sort_keys(std::string_view text, SortKeys usual,
                         const TraceEvents* tracepoints = nullptr);
/// The same for --fields. Its keys add to `keys`.
SortKeys parse_fields(std::string_view text, SortKeys keys, const TraceEvents* tracepoints);

}  // namespace reperf
