#include "analysis/report/table/row_sums.h"

#include "analysis/report/table/histogram.h"

namespace reperf {
namespace {

size_t sums_for(const Key& key) {
  if (key.in_row == InRow::shares) return key.classes.size();
  return key.in_row == InRow::ratio ? 2 : 1;
}

Figure figure_of_mode(const Binary* binary) {
  switch (binary != nullptr ? binary->identity().mode : CpuMode::unknown) {
    case CpuMode::kernel: return Figure::kernel;
    case CpuMode::user: return Figure::user;
    case CpuMode::guest_kernel: return Figure::guest_kernel;
    case CpuMode::guest_user: return Figure::guest_user;
    default: return Figure::none;
  }
}

}  // namespace

u64 latency_of(const Profile& profile, const Stack& stack) {
  return latency_of(stack.weight.period,
                    static_cast<u64>(profile.label(stack.origin.labels, kParallelismKey).number));
}

RowSums::RowSums(const HistogramOptions& options, u32 members) : members_(members) {
  if (options.counts_latency()) figures_ = {Figure::latency, Figure::latency_children};
  for (const Figure figure : kModeFigures) {
    if (options.by_mode || options.keys.names(figure)) figures_.push_back(figure);
  }
  width_ = figures_.size();
  for (const Key* key : options.keys) {
    if (options.sums(*key)) width_ += sums_for(*keys_.emplace_back(key));
  }
}

void RowSums::add(const Profile& profile, const Stack& stack, Cell cell, bool is_self) {
  sums_.resize(std::max(sums_.size(), start_of({cell.row + 1, 0})));
  u64* sum = &sums_[start_of(cell)];
  const Figure mode = figure_of_mode(profile.binary(profile.place(stack.origin.self)));
  for (const Figure figure : figures_) {
    if (figure == Figure::latency_children || (is_self && figure == Figure::latency))
      *sum += latency_of(profile, stack);
    if (is_self && figure == mode) *sum += stack.weight.period;
    ++sum;
  }
  if (!is_self) return;
  const u64 samples = stack.weight.samples;
  for (const Key* key : keys_) {
    const auto number = static_cast<u64>(profile.label(stack.origin.labels, *key).number);
    if (key->in_row == InRow::shares) {
      sum[number] += stack.weight.period;
    } else if (key->in_row == InRow::ratio) {
      sum[0] += (number >> 32) * samples;
      sum[1] += static_cast<u32>(number) * samples;
    } else {
      sum[0] += number * samples;
    }
    sum += sums_for(*key);
  }
}

void RowSums::add_row(u32 row, const RowSums& other, u32 other_row) {
  sums_.resize(std::max(sums_.size(), start_of({row + 1, 0})));
  for (size_t at = 0; at < members_ * width_; ++at)
    sums_[start_of({row, 0}) + at] += other.sums_[start_of({other_row, 0}) + at];
}

u64 RowSums::of(Figure figure, Cell cell) const {
  const auto position = std::ranges::find(figures_, figure);
  assert(position != figures_.end());
  return sums_[start_of(cell) + static_cast<size_t>(position - figures_.begin())];
}

std::span<const u64> RowSums::of(const Key& key, Cell cell) const {
  size_t start = start_of(cell) + figures_.size();
  for (const Key* summed : keys_) {
    if (summed == &key) return std::span(sums_).subspan(start, sums_for(key));
    start += sums_for(*summed);
  }
  return {};
}

}  // namespace reperf
