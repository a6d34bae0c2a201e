#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "analysis/spans/sinks/durations.h"
#include "analysis/spans/span_inside.h"

namespace reperf {

/// What gets a table of its own.
enum class SpanGrouping : u8 { none, process, thread };

enum class SpanOrder : u8 { samples, total_time, max_time, min_time, mean_time, name };

/// Whose spans a section holds. What the grouping does not tell apart is unset.
struct SpanOwner {
  Pid pid = Pid::none;
  SpanTag tag = SpanTag::none;
  Tid tid = Tid::none;
  /// The name of the process, or of the guest that it runs. Safe to print.
  std::string name;
  /// The tag is only the thread's rank among those of its process.
  bool tag_guessed = false;

  // NOLINTNEXTLINE(readability-implicit-bool-conversion): it is the compiler that converts.
  auto operator<=>(const SpanOwner&) const = default;
};

/// The threads of one name that held a CPU which was waited for.
struct HolderShare {
  /// Safe to print.
  std::string comm;
  /// The guest that they run, if any.
  std::string guest;
  /// These are none where they differ, or are not known.
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  u64 nanos = 0;
};

/// Where the time of some spans went.
struct Breakdown {
  PhaseTimes times;
  /// After `arrange`, the greatest comes first.
  std::vector<HolderShare> holders;

  void merge(const Breakdown& other);
};

struct SpanRow {
  std::string name;
  /// Its name is one of the rules' `flagged_names`.
  bool flagged = false;
  Durations durations;
  /// What the name stands for, and in how many spans. Different processes may disagree.
  std::map<std::string, u64> meanings;
  std::map<std::string, u64> devices;
  /// Set for exits that may be page faults too: those that were accesses to a device.
  std::optional<Durations> device_accesses;
  Breakdown breakdown;

  void merge(const SpanRow& other);
};

/// The three most frequent, with commas between them.
std::string most_frequent(const std::map<std::string, u64>& counts);

/// All spans of one thread, hidden ones too.
struct ThreadWaits {
  SpanOwner owner;
  /// From the beginning of the first to the end of the last.
  u64 observed_nanos = 0;
  Breakdown breakdown;
  /// See `SpanInside::wakeup_nanos`.
  Durations wakeups;
};

struct SpanSection {
  SpanOwner owner;
  std::vector<SpanRow> rows;

  [[nodiscard]] Durations sum() const;
};

/// The spans of a recording, or of one interval.
struct SpanTable {
  std::string title;
  /// The heading of the rows' meanings; empty if they have none.
  std::string meaning_title;
  std::vector<SpanSection> sections;
  /// The rows have their breakdowns, and there are `threads`.
  bool has_breakdown = false;
  std::vector<ThreadWaits> threads;
  /// The flagged spans that were left out on request.
  Durations hidden;
  u64 lost_events = 0;
  /// The spans that were left out because a loss could have touched them.
  u64 voided_spans = 0;

  /// Adds another's rows to those of the same owner and name.
  void merge(const SpanTable& other);
  /// Orders sections by owner, and rows by the key, greatest first. Rows of one name become one.
  void arrange(SpanOrder order);
};

}  // namespace reperf
