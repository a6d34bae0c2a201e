#include "analysis/report/page_profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cassert>
#include <numeric>

#include "base/formatted.h"

namespace reperf {
namespace {

using Series = PageProfile::Series;

/// Browsers cannot hold a much longer text than such a tree takes.
constexpr size_t kMostPageNodes = 50'000'000;
/// About 8 MB. Beyond this, slots get longer.
constexpr size_t kMostPageCells = 2'500'000;
constexpr size_t kMostPageThreads = 200;
constexpr u32 kMostTimeSlots = 120;
constexpr u32 kFewestTimeSlots = 15;

std::vector<u32> heaviest_threads(const Profile& profile, const ThreadList& list) {
  std::vector<u64> samples(list.threads.size());
  for (const Stack& stack : profile.stacks)
    samples[list.index_of(stack.origin.labels)] += stack.weight.samples;
  std::vector<u32> threads(samples.size());
  std::iota(threads.begin(), threads.end(), 0);
  std::stable_sort(threads.begin(), threads.end(),
                   [&](u32 a, u32 b) { return samples[a] > samples[b]; });
  threads.resize(std::min(threads.size(), kMostPageThreads));
  return threads;
}

/// Numbers series as they come.
class SeriesList {
 public:
  u32 add(const Series& series, size_t more_entries) {
    const auto [entry, added] =
        indexes_.try_emplace({series.position, series.function, series.event, series.thread},
                             static_cast<u32>(all.size()));
    if (added) {
      all.push_back(series);
      entries.push_back(0);
    }
    entries[entry->second] += more_entries;
    return entry->second;
  }

  std::vector<Series> all;
  /// How many weights will be added to each.
  std::vector<size_t> entries;

 private:
  absl::flat_hash_map<std::tuple<u32, PlaceId, EventIndex, u32>, u32> indexes_;
};

/// Sums weights by series and slot. `for_each(add)` calls `add(series, slot, samples, period)` as
/// often as the list says for each series.
template <class ForEach>
PageProfile::Weights sum_by_slot(const SeriesList& list, u32 slots, ForEach for_each) {
  const std::vector<Series>& series = list.all;
  std::vector<size_t> next(series.size() + 1);
  std::partial_sum(list.entries.begin(), list.entries.end(), next.begin() + 1);
  struct Entry {
    u64 period;
    u64 samples : 56;
    u64 slot : 8;
  };
  LargeVector<Entry> entries(next.back());
  for_each([&](u32 index, u32 slot, u64 samples, u64 period) {
    entries[next[index]++] = {period, samples & (~u64{0} >> 8), static_cast<u8>(slot)};
  });

  std::vector<u32> order(series.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](u32 index) { return series[index]; });
  PageProfile::Weights weights;
  // Room that stays unused is never touched.
  weights.cells.reserve(entries.size());
  std::vector<Weight> by_slot(slots);
  for (const u32 index : order) {
    u32 first = slots;
    u32 last = 0;
    for (size_t at = index > 0 ? next[index - 1] : 0; at < next[index]; ++at) {
      const u32 slot = entries[at].slot;
      by_slot[slot] += {entries[at].samples, entries[at].period};
      first = std::min(first, slot);
      last = std::max(last, slot);
    }
    for (u32 slot = first; slot <= last; ++slot) {
      if (by_slot[slot].samples > 0)
        weights.cells.push_back({slot, std::exchange(by_slot[slot], {})});
    }
    weights.series.push_back(series[index]);
    weights.ends.push_back(weights.cells.size());
  }
  return weights;
}

}  // namespace

PageProfile::PageProfile(const Profile& profile, std::span<const PlaceId> annotated)
    : tree(profile), all_threads(profile), threads(heaviest_threads(profile, all_threads)) {
  if (tree.nodes.size() > kMostPageNodes) {
    throw Error(formatted("the call tree has more than {} frames, which no browser can open",
                          kMostPageNodes),
                "Choose a part of it with --time, --pid or --max-stack.");
  }
  std::vector<u32> choice_of_thread(all_threads.threads.size(), static_cast<u32>(threads.size()));
  for (u32 choice = 0; choice < threads.size(); ++choice)
    choice_of_thread[threads[choice]] = choice;

  SeriesList of_stacks;
  std::vector<u32> series_of_stack;
  std::vector<bool> is_annotated;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    const auto& [event, labels, self] = profile.stacks[stack].origin;
    series_of_stack.push_back(of_stacks.add(
        {tree.node_of_stack[stack], self, event, choice_of_thread[all_threads.index_of(labels)]},
        profile.samples.empty() ? 1 : profile.stacks[stack].weight.samples));
    is_annotated.push_back(std::ranges::find(annotated, self) != annotated.end());
  }
  if (profile.samples.empty()) {
    stacks = sum_by_slot(of_stacks, 1, [&](auto add) {
      for (size_t stack = 0; stack < profile.stacks.size(); ++stack)
        add(series_of_stack[stack], 0, profile.stacks[stack].weight.samples,
            profile.stacks[stack].weight.period);
    });
    return;
  }

  assert(std::reduce(of_stacks.entries.begin(), of_stacks.entries.end()) == profile.samples.size());
  SeriesList of_instructions;
  std::vector<std::pair<u32, const TimedStack*>> hits;
  Timestamp first{~u64{0}};
  Timestamp last{};
  for (const TimedStack& sample : profile.samples) {
    first = std::min(first, sample.time);
    last = std::max(last, sample.time);

    if (!is_annotated[sample.stack]) continue;
    Series series = of_stacks.all[series_of_stack[sample.stack]];
    series.position = sample.offset;
    hits.emplace_back(of_instructions.add(series, 1), &sample);
  }
  nanos = last - first;

  double scale = 0;
  const auto slot_of = [&](const TimedStack& sample) {
    return std::min(slots - 1, static_cast<u32>(static_cast<double>(sample.time - first) * scale));
  };
  for (slots = nanos > 0 ? kMostTimeSlots : 1;; slots /= 2) {
    scale = slots / (static_cast<double>(nanos) + 1);
    stacks = sum_by_slot(of_stacks, slots, [&](auto add) {
      for (const TimedStack& sample : profile.samples)
        add(series_of_stack[sample.stack], slot_of(sample), 1, sample.period);
    });
    // Slots cannot help where nearly each series has but one.
    if (stacks.cells.size() <= std::max(kMostPageCells, 2 * stacks.series.size()) ||
        slots <= kFewestTimeSlots)
      break;
  }
  instructions = sum_by_slot(of_instructions, slots, [&](auto add) {
    for (const auto& [series, sample] : hits) add(series, slot_of(*sample), 1, sample->period);
  });
}

}  // namespace reperf
