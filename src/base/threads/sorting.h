#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "base/large_vector.h"
#include "base/threads/parallel.h"

namespace reperf {

/// A stable sort by `key_of(item)`, an unsigned number. It is a radix sort, which for the symbols
/// of a large program takes a fifth of std::sort's time.
template <class Items, class KeyOf>
void sort_by_number(Items& items, KeyOf key_of) {
  constexpr size_t kWorthCounting = 256;
  constexpr unsigned kDigitBits = 9;
  if (std::ranges::is_sorted(items, {}, key_of)) return;
  if (items.size() < kWorthCounting) return void(std::ranges::stable_sort(items, {}, key_of));
  u64 varying = 0;
  for (const auto& item : items) varying |= key_of(item) ^ key_of(items[0]);
  Items sorted(items.size());
  for (; varying != 0; items.swap(sorted)) {
    const int shift = std::countr_zero(varying);
    constexpr u64 kMask = (1 << kDigitBits) - 1;
    varying &= ~(kMask << shift);
    std::array<size_t, kMask + 2> starts{};
    for (const auto& item : items) ++starts[(key_of(item) >> shift & kMask) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const auto& item : items) sorted[starts[key_of(item) >> shift & kMask]++] = item;
  }
}

/// Sorts small items, such as indexes. A sample of them gives the bounds of some buckets; workers
/// deal all items into those, and then sort one each.
template <class T, class Less>
void parallel_sort(std::span<T> items, unsigned jobs, Less less) {
  constexpr size_t kLeastInBucket = 1024;
  constexpr size_t kSamplesInBucket = 16;
  const size_t buckets = std::min<size_t>({8 * size_t{jobs}, items.size() / kLeastInBucket, 256});
  if (jobs < 2 || buckets < 2) return std::sort(items.begin(), items.end(), less);

  std::vector<T> bounds;
  for (size_t sample = 0; sample < buckets * kSamplesInBucket; ++sample)
    bounds.push_back(items[sample * kOddMixer % items.size()]);
  std::sort(bounds.data(), bounds.data() + bounds.size(), less);
  for (size_t bucket = 1; bucket < buckets; ++bucket)
    bounds[bucket - 1] = bounds[bucket * kSamplesInBucket];
  bounds.resize(buckets - 1);

  // By bucket, and in it by the share of the items: first a count, and then where the next goes.
  std::vector<size_t> places(buckets * buckets + 1);
  std::vector<u8> bucket_of(items.size());
  LargeVector<T> unsorted(items.size());
  parallel_for(buckets, jobs, [&](size_t share, unsigned) {
    std::vector<size_t> counts(buckets);
    for (auto [at, end] = share_of(items.size(), share, buckets); at < end; ++at) {
      unsorted[at] = items[at];
      ++counts[bucket_of[at] =
                   static_cast<u8>(std::upper_bound(bounds.begin(), bounds.end(), items[at], less) -
                                   bounds.begin())];
    }
    for (size_t bucket = 0; bucket < buckets; ++bucket)
      places[bucket * buckets + share + 1] = counts[bucket];
  });
  std::partial_sum(places.begin(), places.end(), places.begin());
  parallel_for(buckets, jobs, [&](size_t share, unsigned) {
    std::vector<size_t> next(buckets);
    for (size_t bucket = 0; bucket < buckets; ++bucket)
      next[bucket] = places[bucket * buckets + share];
    for (auto [at, end] = share_of(items.size(), share, buckets); at < end; ++at)
      items[next[bucket_of[at]]++] = unsorted[at];
  });
  parallel_for(buckets, jobs, [&](size_t bucket, unsigned) {
    std::sort(items.data() + places[bucket * buckets],
              items.data() + places[(bucket + 1) * buckets], less);
  });
}

}  // namespace reperf
