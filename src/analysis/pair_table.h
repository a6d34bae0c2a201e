#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/durations.h"

namespace reperf {

enum class Vcpu : i32 { unknown = -1 };

/// What gets a table of its own.
enum class PairGrouping : u8 { none, process, thread };

enum class PairOrder : u8 { samples, total_time, max_time, min_time, mean_time, name };

/// Whose pairs a section holds. What the grouping does not tell apart is unset.
struct PairOwner {
  Pid pid = Pid::none;
  Vcpu vcpu = Vcpu::unknown;
  Tid tid = Tid::none;
  /// The guest's name, or else the process's. Safe to print.
  std::string name;

  auto operator<=>(const PairOwner&) const = default;
};

struct PairRow {
  std::string name;
  bool halt = false;
  Durations durations;
};

struct PairSection {
  PairOwner owner;
  std::vector<PairRow> rows;

  [[nodiscard]] Durations sum() const;
};

/// The pairs of a recording, or of one interval.
struct PairTable {
  std::string title;
  std::vector<PairSection> sections;
  /// The halts that were left out on request.
  Durations hidden_halts;
  u64 lost_events = 0;

  /// Adds another's rows to those of the same owner and name.
  void merge(const PairTable& other);
  /// Orders sections by owner, and rows by the key, greatest first. Rows of one name become one.
  void arrange(PairOrder order);
};

}  // namespace reperf
