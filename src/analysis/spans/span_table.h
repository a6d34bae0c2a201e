#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/spans/durations.h"
#include "analysis/spans/span.h"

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

  auto operator<=>(const SpanOwner&) const = default;
};

struct SpanRow {
  std::string name;
  /// Its name is one of the rules' `flagged_names`.
  bool flagged = false;
  Durations durations;
};

struct SpanSection {
  SpanOwner owner;
  std::vector<SpanRow> rows;

  [[nodiscard]] Durations sum() const;
};

/// The spans of a recording, or of one interval.
struct SpanTable {
  std::string title;
  std::vector<SpanSection> sections;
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
