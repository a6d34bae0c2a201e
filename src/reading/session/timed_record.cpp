#include "reading/session/timed_record.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace reperf {
namespace {

/// Which CPU's record is next cannot be predicted, so this chooses without a branch. It works from
/// both ends at once, since each step must wait for the one before it.
void merge_keys(const u64* left, const u64* middle, const u64* end, u64* out) {
  const u64* right = middle;
  const u64* left_end = middle;
  u64* out_end = out + (end - left);
  while (left_end - left >= 2 && end - right >= 2) {
    // Arithmetic, since GCC turns conditional expressions here back into branches.
    const auto right_first = static_cast<u64>(*right < *left);
    *out++ = *left ^ ((*left ^ *right) & -right_first);
    right += right_first;
    left += 1 - right_first;
    const auto left_last = static_cast<u64>(end[-1] < left_end[-1]);
    *--out_end = end[-1] ^ ((end[-1] ^ left_end[-1]) & -left_last);
    left_end -= left_last;
    end -= 1 - left_last;
  }
  std::merge(left, left_end, right, end, out);
}

}  // namespace

bool RunMerger::deal_by_time(std::span<const TimedRecord> records, Timestamp earliest,
                             Timestamp latest) {
  const int shift =
      std::max(0, std::countl_zero(u64{records.size()}) - std::countl_zero(latest - earliest) - 1);
  bucket_starts_.assign(((latest - earliest) >> shift) + 1, 0);
  u32* const starts = bucket_starts_.data();
  size_t pairs_in_buckets = 0;
  for (const TimedRecord& record : records)
    pairs_in_buckets += starts[(record.moment.time - earliest) >> shift]++;
  if (pairs_in_buckets > 2 * records.size()) return false;
  u32 start = 0;
  for (u32& count : bucket_starts_) start += std::exchange(count, start);
  TimedRecord* const sorted = sorted_.data();
  for (const TimedRecord& record : records)
    sorted[starts[(record.moment.time - earliest) >> shift]++] = record;
  for (size_t next = 1; next < records.size(); ++next) {
    for (size_t at = next; at > 0 && sorted[at].moment.time < sorted[at - 1].moment.time; --at)
      std::swap(sorted[at], sorted[at - 1]);
  }
  return true;
}

std::span<const TimedRecord> RunMerger::merge(std::span<TimedRecord> records) {
  const auto earlier = [](const TimedRecord& a, const TimedRecord& b) {
    return a.moment.time < b.moment.time;
  };
  Timestamp earliest = kEndOfTime.time;
  Timestamp latest{};
  run_ends_.clear();
  for (auto run = records.begin(); run != records.end();) {
    earliest = std::min(earliest, run->moment.time);
    run = std::is_sorted_until(run, records.end(), earlier);
    latest = std::max(latest, run[-1].moment.time);
    run_ends_.push_back(run - records.begin());
  }
  if (run_ends_.size() < 2) return records;
  if (sorted_.size() < records.size()) sorted_.resize(records.size());
  if (run_ends_.size() > 4 && deal_by_time(records, earliest, latest))
    return std::span(sorted_).first(records.size());

  // A key is a time with the record's index below it, which settles ties.
  const auto index_bits = std::bit_width(records.size());
  if (std::bit_width(latest - earliest) + index_bits > 64) {
    std::stable_sort(records.begin(), records.end(), earlier);
    return records;
  }
  keys_.resize(records.size());
  merged_keys_.resize(records.size());
  for (size_t index = 0; index < records.size(); ++index)
    keys_[index] = (records[index].moment.time - earliest) << index_bits | index;
  while (run_ends_.size() > 1) {
    size_t start = 0;
    for (size_t run = 0; run < run_ends_.size(); run += 2) {
      const size_t end = run_ends_[std::min(run + 1, run_ends_.size() - 1)];
      merge_keys(&keys_[start], keys_.data() + run_ends_[run], keys_.data() + end,
                 &merged_keys_[start]);
      start = run_ends_[run / 2] = end;
    }
    run_ends_.resize((run_ends_.size() + 1) / 2);
    keys_.swap(merged_keys_);
  }
  for (size_t index = 0; index < records.size(); ++index)
    sorted_[index] = records[keys_[index] & ((u64{1} << index_bits) - 1)];
  return std::span(sorted_).first(records.size());
}

}  // namespace reperf
