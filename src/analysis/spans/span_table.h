#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/spans/durations.h"

namespace reperf {

enum class Vcpu : i32 { unknown = -1 };

/// What gets a table of its own.
enum class SpanGrouping : u8 { none, process, thread };

enum class SpanOrder : u8 { samples, total_time, max_time, min_time, mean_time, name };

/// Whose pairs a section holds. What the grouping does not tell apart is unset.
struct SpanOwner {
  Pid pid = Pid::none;
  Vcpu vcpu = Vcpu::unknown;
  Tid tid = Tid::none;
  /// The guest's name, or else the process's. Safe to print.
  std::string name;

  auto operator<=>(const SpanOwner&) const = default;
};

struct SpanRow {
  std::string name;
  bool halt = false;
  Durations durations;
};

struct SpanSection {
  SpanOwner owner;
  std::vector<SpanRow> rows;

  [[nodiscard]] Durations sum() const;
};

/// The pairs of a recording, or of one interval.
struct SpanTable {
  std::string title;
  std::vector<SpanSection> sections;
  /// The halts that were left out on request.
  Durations hidden_halts;
  u64 lost_events = 0;

  /// Adds another's rows to those of the same owner and name.
  void merge(const SpanTable& other);
  /// Orders sections by owner, and rows by the key, greatest first. Rows of one name become one.
  void arrange(SpanOrder order);
};

}  // namespace reperf
