#pragma once

#include <vector>

#include "analysis/keys/keys.h"

namespace reperf {

struct HistogramOptions;

/// What only some options need of each row and event: its weight by privilege level, its latency,
/// and the sums behind the keys that do not tell rows apart.
class RowSums {
 public:
  /// A row's `number`, and the event's position in its table.
  struct Cell {
    u32 row;
    u32 member;
  };

  RowSums() = default;
  RowSums(const HistogramOptions& options, u32 members);

  [[nodiscard]] bool empty() const { return width_ == 0; }
  /// `is_self` says that the stack's samples are the row's own.
  void add(const Profile& profile, const Stack& stack, Cell cell, bool is_self);
  /// Adds a row of other sums with the same options.
  void add_row(u32 row, const RowSums& other, u32 other_row);

  /// For the figures of latency and of privilege levels that the options show.
  [[nodiscard]] u64 of(Figure figure, Cell cell) const;
  /// One or two sums, or one for each of its classes; none if the key is not summed here.
  [[nodiscard]] std::span<const u64> of(const Key& key, Cell cell) const;

 private:
  [[nodiscard]] size_t start_of(Cell cell) const {
    return (size_t{cell.row} * members_ + cell.member) * width_;
  }

  u32 members_ = 0;
  /// A cell has a sum for each of the figures, and then those of each of the keys.
  std::vector<Figure> figures_;
  std::vector<const Key*> keys_;
  size_t width_ = 0;
  std::vector<u64> sums_;
};

/// The profile has the key `parallelism`.
u64 latency_of(const Profile& profile, const Stack& stack);

}  // namespace reperf
