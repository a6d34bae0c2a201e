#include "analysis/report/page/page_profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/strings/formatted.h"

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

/// The indexes of as many of the largest counts as a page has threads, largest first.
std::vector<u32> heaviest_for_page(std::span<const u64> samples) {
  std::vector<u32> indexes(samples.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  std::stable_sort(indexes.begin(), indexes.end(),
                   [&](u32 a, u32 b) { return samples[a] > samples[b]; });
  indexes.resize(std::min(indexes.size(), kMostPageThreads));
  return indexes;
}

/// Fills in the page's threads, and returns which of them each of the list's belongs to.
std::vector<u32> group_page_threads(const Profile& profile, const ThreadList& list,
                                    PageProfile& page) {
  std::vector<u64> samples(list.threads.size());
  for (const Stack& stack : profile.stacks)
    samples[list.index_of(stack.origin.labels)] += stack.weight.samples;
  // The list is in the order of names, so a command's first thread can hold its sum.
  std::vector<u64> by_command(samples.size());
  for (size_t index = 0, first = 0; index < samples.size(); ++index) {
    if (list.threads[index].name != list.threads[first].name) first = index;
    by_command[first] += samples[index];
  }
  std::set<std::string_view> names;
  for (const u32 index : heaviest_for_page(by_command)) names.insert(list.threads[index].name);

  constexpr u32 kInGroup = ~u32{0};
  std::vector<u32> choices(samples.size(), kInGroup);
  std::set<Pid> pids;
  for (const u32 index : heaviest_for_page(samples)) {
    choices[index] = page.single_threads++;
    page.threads.push_back(list.threads[index]);
    names.insert(list.threads[index].name);
    pids.insert(list.threads[index].pid);
  }
  std::map<ThreadList::Thread, u32> groups;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (choices[index] != kInGroup) continue;
    ThreadList::Thread group;
    if (names.contains(list.threads[index].name)) group = list.threads[index];
    group.pid = pids.contains(list.threads[index].pid) ? list.threads[index].pid : Pid::none;
    group.tid = Tid::none;
    const auto [entry, added] = groups.try_emplace(group, static_cast<u32>(page.threads.size()));
    if (added) page.threads.push_back(std::move(group));
    choices[index] = entry->second;
  }
  return choices;
}

/// Numbers series as they come.
class SeriesList {
 public:
  u32 add(const Series& series, size_t more_entries) {
    const auto [entry, added] =
        indexes_.try_emplace({series.position, series.function, series.event,
                              series.thread * kThreadStateCount + raw(series.state)},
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
  absl::flat_hash_map<std::tuple<u32, PlaceId, EventIndex, size_t>, u32> indexes_;
};

/// Sums weights by series and slot. `for_each(add)` calls `add(series, from, until, samples,
/// period)` as often as the list says for each series. Each slot in that range gets the weight.
template <class ForEach>
PageProfile::Weights sum_by_slot(const SeriesList& list, u32 slots, ForEach for_each) {
  const std::vector<Series>& series = list.all;
  std::vector<size_t> next(series.size() + 1);
  std::partial_sum(list.entries.begin(), list.entries.end(), next.begin() + 1);
  struct Entry {
    u64 period;
    u64 samples : 48;
    u64 from : 8;
    u64 until : 8;
  };
  LargeVector<Entry> entries(next.back());
  for_each([&](u32 index, u32 from, u32 until, u64 samples, u64 period) {
    entries[next[index]++] = {period, samples & (~u64{0} >> 16), static_cast<u8>(from),
                              static_cast<u8>(until)};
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
      for (u32 slot = entries[at].from; slot < entries[at].until; ++slot) {
        by_slot[slot] += {entries[at].samples, entries[at].period};
        first = std::min(first, slot);
        last = std::max(last, slot);
      }
    }
    for (u32 slot = first; slot <= last; ++slot) {
      if (by_slot[slot] != Weight{})
        weights.cells.push_back({slot, std::exchange(by_slot[slot], {})});
    }
    weights.series.push_back(series[index]);
    weights.ends.push_back(weights.cells.size());
  }
  return weights;
}

bool lasts(const Profile& profile, const Stack& stack) {
  return profile.event(stack.origin.event).is_wall_clock;
}

/// How often a timed sample of the stack is added to its series.
size_t entries_per_sample(const Profile& profile, const Stack& stack) {
  return lasts(profile, stack) ? 3 : 1;
}

std::optional<EventIndex> first_wall_event(const Profile& profile) {
  for (u32 event = 0; event < profile.events.size(); ++event) {
    if (profile.events[event].is_wall_clock && profile.events[event].total.samples > 0)
      return EventIndex{event};
  }
  return std::nullopt;
}

TimeAxis time_axis(const Profile& profile, bool has_intervals) {
  /// Over a century; it keeps sums of times from wrapping round.
  constexpr u64 kLongestAxis = u64{1} << 62;
  TimeAxis axis{std::ranges::min(profile.samples, {}, &TimedStack::time).time};
  for (const TimedStack& sample : profile.samples) {
    const u64 length =
        has_intervals && lasts(profile, profile.stacks[sample.stack]) ? sample.period : 0;
    axis.nanos = std::max(axis.nanos, std::min(sample.time - axis.first, kLongestAxis) +
                                          std::min(length, kLongestAxis));
  }
  static_assert(StateTrack::kBins % kMostTimeSlots == 0);
  // Slots of whole nanoseconds have edges that --time can name.
  if (has_intervals || axis.nanos > 0)
    axis.nanos = round_up(axis.nanos + 1, has_intervals ? StateTrack::kBins : kMostTimeSlots);
  return axis;
}

void check_tree_fits_page(const FlatTree& tree, std::string_view options) {
  if (tree.nodes.size() <= kMostPageNodes) return;
  throw Error(
      formatted("the call tree has more than {} frames, which no browser can open", kMostPageNodes),
      formatted("Choose a part of it with {}.", options));
}

ThreadState state_in(const Profile& profile, LabelSetId labels) {
  const bool has_states = std::ranges::count(profile.label_keys, &kStateKey) > 0;
  return static_cast<ThreadState>(has_states ? profile.label(labels, kStateKey).number : 0);
}

}  // namespace

PageProfile::PageProfile(const Profile& profile, const PagePeriods& periods)
    : tree(profile), label_keys(profile.label_keys) {
  check_tree_fits_page(tree, "--since, --until or --where");
  std::erase(label_keys, periods.key);
  std::map<std::vector<std::string_view>, u32> known;
  std::vector<u32> choice_of_labels;
  for (u32 labels = 0; labels < profile.label_sets.size(); ++labels) {
    std::vector<std::string_view> texts;
    texts.reserve(label_keys.size());
    for (const Key* key : label_keys) texts.push_back(profile.label(LabelSetId{labels}, *key).text);
    const auto [entry, added] = known.try_emplace(texts, static_cast<u32>(known.size()));
    if (added) label_texts.push_back(std::move(texts));
    choice_of_labels.push_back(entry->second);
  }
  if (periods.key != nullptr) std::tie(axis, slots) = std::pair(periods.axis, periods.slots);
  const auto slot_of = [&](LabelSetId labels) {
    if (periods.key == nullptr) return u32{0};
    const u64 time = static_cast<u64>(profile.label(labels, *periods.key).number) - raw(axis.first);
    return static_cast<u32>(std::min<u64>(slots - 1, time / (axis.nanos / slots)));
  };

  SeriesList list;
  std::vector<u32> series_of_stack;
  for (size_t index = 0; index < profile.stacks.size(); ++index) {
    const auto& [event, labels, self] = profile.stacks[index].origin;
    series_of_stack.push_back(list.add({tree.node_of_stack[index], self, event,
                                        choice_of_labels[raw(labels)], state_in(profile, labels)},
                                       1));
  }
  stacks = sum_by_slot(list, slots, [&](auto add) {
    for (size_t index = 0; index < profile.stacks.size(); ++index) {
      const Stack& stack = profile.stacks[index];
      const u32 slot = slot_of(stack.origin.labels);
      add(series_of_stack[index], slot, slot + 1, stack.weight.samples, stack.weight.period);
    }
  });
}

PageProfile::PageProfile(const Profile& profile, std::span<const PlaceId> annotated)
    : tree(profile) {
  check_tree_fits_page(tree, "--time, --pid or --max-stack");
  const ThreadList all_threads(profile);
  const std::vector<u32> choice_of_thread = group_page_threads(profile, all_threads, *this);

  SeriesList of_stacks;
  std::vector<u32> series_of_stack;
  std::vector<bool> is_annotated;
  for (size_t index = 0; index < profile.stacks.size(); ++index) {
    const Stack& stack = profile.stacks[index];
    const auto& [event, labels, self] = stack.origin;
    series_of_stack.push_back(of_stacks.add(
        {tree.node_of_stack[index], self, event, choice_of_thread[all_threads.index_of(labels)],
         state_in(profile, labels)},
        profile.samples.empty() ? 1 : stack.weight.samples * entries_per_sample(profile, stack)));
    is_annotated.push_back(std::ranges::find(annotated, self) != annotated.end());
  }
  if (profile.samples.empty()) {
    stacks = sum_by_slot(of_stacks, 1, [&](auto add) {
      for (size_t stack = 0; stack < profile.stacks.size(); ++stack)
        add(series_of_stack[stack], 0, 1, profile.stacks[stack].weight.samples,
            profile.stacks[stack].weight.period);
    });
    return;
  }

  SeriesList of_instructions;
  std::vector<std::pair<u32, const TimedStack*>> hits;
  for (const TimedStack& sample : profile.samples) {
    if (!is_annotated[sample.stack]) continue;
    Series series = of_stacks.all[series_of_stack[sample.stack]];
    series.position = sample.offset;
    hits.emplace_back(
        of_instructions.add(series, entries_per_sample(profile, profile.stacks[sample.stack])),
        &sample);
  }
  tracked_event = first_wall_event(profile);
  axis = time_axis(profile, tracked_event.has_value());

  u64 slot_nanos = 0;
  const auto add_sample = [&](auto add, u32 series, const TimedStack& sample) {
    if (tracked_event && lasts(profile, profile.stacks[sample.stack])) {
      u64 count = 1;
      axis.spread(sample, slots, [&](u32 from, u32 until, u64 period) {
        add(series, from, until, std::exchange(count, 0), period);
      });
    } else {
      const auto slot =
          static_cast<u32>(std::min<u64>(slots - 1, (sample.time - axis.first) / slot_nanos));
      add(series, slot, slot + 1, 1, sample.period);
    }
  };
  for (slots = axis.nanos > 0 ? kMostTimeSlots : 1;; slots /= 2) {
    slot_nanos = std::max<u64>(1, axis.nanos / slots);
    stacks = sum_by_slot(of_stacks, slots, [&](auto add) {
      for (const TimedStack& sample : profile.samples)
        add_sample(add, series_of_stack[sample.stack], sample);
    });
    // Slots cannot help where nearly each series has but one.
    if (stacks.cells.size() <= std::max(kMostPageCells, 2 * stacks.series.size()) ||
        slots <= kFewestTimeSlots)
      break;
  }
  instructions = sum_by_slot(of_instructions, slots, [&](auto add) {
    for (const auto& [series, sample] : hits) add_sample(add, series, *sample);
  });
  if (!tracked_event) return;

  std::vector<TrackPlace> places;
  places.reserve(series_of_stack.size());
  for (const u32 series : series_of_stack)
    places.push_back(
        {std::min(of_stacks.all[series].thread, single_threads), of_stacks.all[series].state});
  const size_t count = std::min<size_t>(single_threads + 1, threads.size());
  tracks = build_state_tracks(profile, *tracked_event, axis, places, static_cast<u32>(count));
}

}  // namespace reperf
