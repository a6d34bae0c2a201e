#pragma once

#include <algorithm>
#include <bit>
#include <vector>
#include "base/types.h"

namespace reperf {

/// Statistics of many durations, in nanoseconds, in bounded memory.
class Durations {
 public:
  /// The durations from `from` up to but not including `until`.
  struct Bin {
    u64 from;
    u64 until;
    u64 count;
  };

  void add(u64 nanos) {
    ++count_;
    total_ += nanos;
    min_ = std::min(min_, nanos);
    max_ = std::max(max_, nanos);
    squares_ += static_cast<double>(nanos) * static_cast<double>(nanos);
  }

  /// Also keeps what `percentile` and `bins` need.
  void add_to_distribution(u64 nanos) {
    add(nanos);
    const unsigned octave = octave_of(nanos);
    ++steps_of(octave)[(nanos >> shift_of(octave)) % kSteps];
  }

  void merge(const Durations& other);

  [[nodiscard]] u64 count() const { return count_; }
  [[nodiscard]] u64 total() const { return total_; }
  [[nodiscard]] u64 min() const { return count_ == 0 ? 0 : min_; }
  [[nodiscard]] u64 max() const { return max_; }
  [[nodiscard]] double mean() const;
  /// The standard error of the mean, in percent of the mean.
  [[nodiscard]] double relative_error() const;
  /// The least duration that `percent` of them do not exceed, to within 0.8%.
  [[nodiscard]] u64 percentile(double percent) const;
  /// One for each power of two, from the first that is not empty to the last.
  [[nodiscard]] std::vector<Bin> bins() const;

 private:
  /// Each power of two is cut into 64 equal steps, and a step stands for its middle.
  static constexpr unsigned kStepBits = 6;
  static constexpr u64 kSteps = u64{1} << kStepBits;

  static unsigned octave_of(u64 nanos) {
    return static_cast<unsigned>(std::bit_width(nanos >> kStepBits));
  }
  static unsigned shift_of(unsigned octave) { return octave == 0 ? 0 : octave - 1; }
  static u64 start_of(unsigned octave) { return octave == 0 ? 0 : kSteps << shift_of(octave); }

  std::vector<u64>& steps_of(unsigned octave) {
    if (octave >= octaves_.size()) octaves_.resize(octave + 1);
    if (octaves_[octave].empty()) octaves_[octave].resize(kSteps);
    return octaves_[octave];
  }

  u64 count_ = 0;
  u64 total_ = 0;
  u64 min_ = ~u64{0};
  u64 max_ = 0;
  double squares_ = 0;
  std::vector<std::vector<u64>> octaves_;
};

}  // namespace reperf
