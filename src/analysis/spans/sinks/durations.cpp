#include "analysis/spans/sinks/durations.h"

#include <cmath>
#include <numeric>

namespace reperf {
void Durations::merge(const Durations& other) {
  count_ += other.count_;
  total_ += other.total_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  squares_ += other.squares_;
  for (unsigned octave = 0; octave < other.octaves_.size(); ++octave) {
    for (size_t step = 0; step < other.octaves_[octave].size(); ++step)
      steps_of(octave)[step] += other.octaves_[octave][step];
  }
}

double Durations::mean() const {
  return count_ == 0 ? 0 : static_cast<double>(total_) / static_cast<double>(count_);
}

double Durations::relative_error() const {
  if (count_ < 2 || total_ == 0) return 0;
  const auto count = static_cast<double>(count_);
  const double variance = std::max(0.0, (squares_ - count * mean() * mean()) / (count - 1));
  return 100 * std::sqrt(variance / count) / mean();
}

u64 Durations::percentile(double percent) const {
  // Rounding must not push 99.9% of 1000 to the last one.
  const double rank = static_cast<double>(count_) * percent / 100 - 1e-6;
  u64 seen = 0;
  for (unsigned octave = 0; octave < octaves_.size(); ++octave) {
    const u64 width = u64{1} << shift_of(octave);
    for (size_t step = 0; step < octaves_[octave].size(); ++step) {
      seen += octaves_[octave][step];
      if (seen > 0 && static_cast<double>(seen) >= rank)
        return std::clamp(start_of(octave) + step * width + width / 2, min_, max_);
    }
  }
  return max_;
}

std::vector<Durations::Bin> Durations::bins() const {
  std::vector<Bin> bins;
  for (unsigned octave = 0; octave < octaves_.size(); ++octave) {
    const u64 count = std::accumulate(octaves_[octave].begin(), octaves_[octave].end(), u64{0});
    const u64 from = start_of(octave);
    if (count > 0 || !bins.empty())
      bins.push_back({from, from + std::min(~from, std::max(from, kSteps)), count});
  }
  return bins;
}

}  // namespace reperf
