#include "analysis/report/page_profile.h"

#include <algorithm>
#include <numeric>

namespace reperf {
namespace {

// Together these keep a page below 10 MB.
constexpr size_t kMostPageCells = 350'000;
constexpr size_t kMostPageNodes = 120'000;
constexpr size_t kMostNameBytes = 3 * kMiB;
constexpr size_t kMostPageThreads = 200;
constexpr u32 kTimeSlots = 120;

/// Replaces the nodes with fewer samples than this by one below each parent that remains.
void merge_lighter_than(FlatTree& tree, const Profile& profile, u64 samples) {
  auto& nodes = tree.nodes;
  std::vector<u64> totals(nodes.size());
  for (size_t stack = 0; stack < tree.node_of_stack.size(); ++stack) totals[tree.node_of_stack[stack]] += profile.stacks[stack].weight.samples;
  for (size_t node = nodes.size() - 1; node > 0; --node) totals[nodes[node].parent] += totals[node];
  std::vector<FlatTree::Node> kept{nodes[0]};
  std::vector<u32> places(nodes.size());
  std::vector<u32> merged_child(nodes.size());
  for (size_t node = 1; node < nodes.size(); ++node) {
    const u32 parent = places[nodes[node].parent];
    const bool light = totals[node] < samples || nodes[node].frame == PageProfile::kMerged;
    if (parent != 0 && kept[parent].frame == PageProfile::kMerged) {
      places[node] = parent;
    } else if (light && merged_child[parent] != 0) {
      places[node] = merged_child[parent];
    } else {
      places[node] = static_cast<u32>(kept.size());
      kept.push_back({parent, light ? PageProfile::kMerged : nodes[node].frame});
      if (light) merged_child[parent] = places[node];
    }
  }
  nodes = std::move(kept);
  for (u32& node : tree.node_of_stack) node = places[node];
}

size_t name_bytes(const Profile& profile, const FlatTree& tree) {
  std::vector<bool> seen(profile.places.size());
  size_t bytes = 0;
  for (const FlatTree::Node& node : std::span(tree.nodes).subspan(1)) {
    if (node.frame == PageProfile::kMerged || seen[raw(node.frame)]) continue;
    seen[raw(node.frame)] = true;
    const std::string_view name = profile.name(profile.place(node.frame));
    // JSON inside HTML spells this one in six.
    bytes += name.size() + 5 * std::count(name.begin(), name.end(), '<');
  }
  return bytes;
}

std::vector<u32> heaviest_threads(const Profile& profile, const ThreadList& list) { std::vector<u64> samples(list.threads.size());
  for (const Stack& stack : profile.stacks)
    samples[list.index_of(stack.origin.labels)] += stack.weight.samples;
  std::vector<u32> threads(samples.size());
  std::iota(threads.begin(), threads.end(), 0);
  std::stable_sort(threads.begin(), threads.end(),
                   [&](u32 a, u32 b) { return samples[a] > samples[b]; });
  threads.resize(std::min(threads.size(), kMostPageThreads));
  return threads;
}

/// The samples' slots and periods, with those of each stack together.
struct SamplesByStack {
  SamplesByStack(const Profile& profile, Timestamp first, u64 nanos, u32 slots)
      : ends(profile.stacks.size()), samples(profile.samples.size()) {
    std::transform_exclusive_scan(
        profile.stacks.begin(), profile.stacks.end(), ends.begin(), u64{0}, std::plus(),
        [](const Stack& stack) { return stack.weight.samples; });
    const double scale = slots / (static_cast<double>(nanos) + 1);
    for (const TimedStack& sample : profile.samples)
      samples[ends[sample.stack]++] = {
          std::min(slots - 1, static_cast<u32>(static_cast<double>(sample.time - first) * scale)),
          sample.period};
  }

  std::vector<u64> ends;
  std::vector<std::pair<u32, u64>> samples;
};

std::vector<PageProfile::Cell> make_cells(const Profile& profile, const PageProfile& page,
                                          const SamplesByStack* timed) {
  std::vector<u32> thread_places(page.all_threads.threads.size(), static_cast<u32>(page.threads.size()));
  for (u32 place = 0; place < page.threads.size(); ++place)
    thread_places[page.threads[place]] = place;
  std::vector<std::array<u32, 4>> keys;
  for (u32 stack = 0; stack < profile.stacks.size(); ++stack)
    keys.push_back({page.tree.node_of_stack[stack], raw(profile.stacks[stack].origin.event), thread_places[page.all_threads.index_of(profile.stacks[stack].origin.labels)], stack});
  std::sort(keys.begin(), keys.end());

  std::vector<PageProfile::Cell> cells;
  std::vector<Weight> slots(page.slots);
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    const auto [node, event, thread, stack] = *key;
    const Weight& weight = profile.stacks[stack].weight;
    if (timed == nullptr) slots[0] += weight;
    for (u64 back = 1; timed != nullptr && back <= weight.samples; ++back) {
      const auto& [slot, period] = timed->samples[timed->ends[stack] - back];
      slots[slot] += {1, period};
    }
    if (key + 1 != keys.end() && std::equal(key->begin(), key->end() - 1, (key + 1)->begin()))
      continue;
    for (u32 slot = 0; slot < slots.size(); ++slot) {
      if (slots[slot].samples > 0)
        cells.push_back({node, event, thread, slot, std::exchange(slots[slot], {})});
    }
  }
  return cells;
}

}  // namespace

PageProfile::PageProfile(const Profile& profile)
    : tree(profile), all_threads(profile), threads(heaviest_threads(profile, all_threads)) {
  std::optional<SamplesByStack> timed;
  const auto [first, last] =
      std::minmax_element(profile.samples.begin(), profile.samples.end(),
                          [](const TimedStack& a, const TimedStack& b) { return a.time < b.time; });
  if (!profile.samples.empty() && last->time > first->time) {
    nanos = last->time - first->time;
    slots = kTimeSlots;
    timed.emplace(profile, first->time, nanos, slots);
  }
  while (true) {
    if (tree.nodes.size() <= kMostPageNodes && name_bytes(profile, tree) <= kMostNameBytes) {
      cells = make_cells(profile, *this, timed ? &*timed : nullptr);
      if (cells.size() <= kMostPageCells || tree.nodes.size() <= 2) return;
    }
    merged_below = std::max<u64>(2, 2 * merged_below);
    merge_lighter_than(tree, profile, merged_below);
  }
}

}  // namespace reperf
