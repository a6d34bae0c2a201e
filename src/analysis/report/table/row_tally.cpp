#include "analysis/report/table/row_tally.h"

#include "base/threads/sorting.h"

namespace reperf {
namespace {

size_t count_shares(const Profile& profile, size_t stacks, unsigned jobs) {
  // Starting a thread and adding up its rows must take less than the share would have.
  constexpr size_t kLeastWork = 40'000;
  const size_t work = stacks + profile.frames.size() / (profile.stacks.size() + 1) * stacks;
  // Where there are many groups, few are split, and small shares even out the load. They also need
  // less memory until they are joined.
  const size_t most =
      jobs * std::clamp<size_t>(profile.label_sets.size() / (16 * size_t{jobs}), 1, 16);
  return std::clamp<size_t>(work / kLeastWork, 1, most);
}

}  // namespace

RowTally::RowTally(const Profile& profile, const HistogramOptions& options, std::vector<u32> stacks,
                   const std::vector<bool>& wanted_places, Histogram& histogram)
    : profile_(profile),
      options_(options),
      wanted_places_(wanted_places),
      histogram_(histogram),
      keys_(*histogram.keys),
      stacks_(std::move(stacks)),
      shares_(count_shares(profile, stacks_.size(), options.jobs)),
      slots_(options.jobs + 1) {
  sort_by_labels();
}

void RowTally::sort_by_labels() {
  // For each share, its stacks by group: first their number, and then where the next goes.
  const size_t groups = profile_.label_sets.size();
  const size_t shares = std::clamp<size_t>(stacks_.size() / (groups + 10'000), 1, options_.jobs);
  std::vector<std::vector<u32>> places(shares);
  const auto for_each_stack = [&](auto visit) {
    parallel_for(shares, options_.jobs, [&](size_t share, unsigned) {
      places[share].resize(groups);
      for (auto [at, end] = share_of(stacks_.size(), share, shares); at < end; ++at)
        visit(stacks_[at], places[share][raw(labels_of(stacks_[at]))]);
    });
  };
  for_each_stack([](u32, u32& count) { ++count; });
  u32 next = 0;
  for (size_t group = 0; group < groups; ++group) {
    for (std::vector<u32>& own : places) next += std::exchange(own[group], next);
  }
  std::vector<u32> sorted(stacks_.size());
  for_each_stack([&](u32 stack, u32& place) { sorted[place++] = stack; });
  stacks_ = std::move(sorted);
}

template <class Visit>
void RowTally::for_each_group(size_t share, unsigned worker, Visit visit) {
  LargeVector<Slot>& slots = slots_[worker];
  slots.resize(profile_.places.size());
  const auto [first, end] = share_of(stacks_.size(), share, shares_);
  for (auto rest = std::span<const u32>(stacks_).subspan(first, end - first); !rest.empty();) {
    const LabelSetId labels = labels_of(rest[0]);
    const auto is_own = [&](u32 stack) { return labels_of(stack) == labels; };
    size_t bound = 1;
    while (bound < rest.size() && is_own(rest[bound])) bound *= 2;
    const u32* const after =
        std::partition_point(&rest[bound / 2], rest.data() + std::min(bound, rest.size()), is_own);
    visit(labels, std::span(rest.data(), after), slots);
    rest = rest.subspan(after - rest.data());
  }
}

template <class Visit>
[[gnu::always_inline]] inline void RowTally::for_each_place(const Stack& stack, Visit visit) const {
  visit(stack.origin.self, 0, true);
  if (!options_.children) return;
  const OrderedChain chain(profile_.chain(stack), options_.order);
  for (u32 i = 0; i < chain.size(); ++i) visit(chain[i], i, false);
}

/// A group's stacks lie scattered among the others.
[[gnu::always_inline]] inline void RowTally::look_ahead(std::span<const u32> stacks,
                                                        size_t at) const {
  constexpr size_t kStacks = 4;
  const u32* const own = &stacks[at];
  if (stacks_.data() + stacks_.size() - own <= ptrdiff_t{2 * kStacks}) return;
  __builtin_prefetch(&profile_.stacks[own[2 * kStacks]]);
  const Stack& next = profile_.stacks[own[kStacks]];
  __builtin_prefetch(profile_.frames.data() + next.first_frame);
  __builtin_prefetch(profile_.frames.data() + next.first_frame + next.frame_count);
}

void RowTally::add_group(LabelSetId labels, std::span<const u32> stacks, std::span<Slot> slots,
                         Share& share) const {
  const bool has_sums = !share.sums.empty();
  const bool counts_latency = options_.counts_latency();
  const size_t first_row = share.rows.size();
  const auto add_row = [&](PlaceId place) __attribute__((noinline)) {
    const auto number = static_cast<u32>(share.rows.size());
    const auto further = static_cast<u32>(share.further_figures.size());
    share.rows.push_back({labels, keys_[place], profile_.place(place), {}, further, 0, 0, number});
    share.further_figures.resize(further + histogram_.events.count - 1);
    return number;
  };
  for (size_t at = 0; at < stacks.size(); ++at) {
    look_ahead(stacks, at);
    const u32 index = stacks[at];
    const Stack stack = profile_.stacks[index];
    const u32 member = raw(stack.origin.event) - raw(histogram_.events.first);
    bool counted = false;
    for_each_place(
        stack, [&](PlaceId place, u32 start, bool is_self) __attribute__((always_inline)) {
          if (!wanted_places_[raw(place)]) return;
          Slot& slot = slots[raw(keys_[place])];
          if (slot.row == kNoRow) slot.row = add_row(place);
          // Without a branch, since the processor could not predict recursion.
          const u64 is_first = std::exchange(slot.last_stack, index) != index ? ~u64{0} : 0;
          Row& row = share.rows[slot.row];
          Figures& figures =
              member == 0 ? row.figures : share.further_figures[row.further + member - 1];
          counted = true;
          if (is_self) figures.self += stack.weight;
          if (has_sums && is_first != 0) [[unlikely]]
            share.sums.add(profile_, stack, {slot.row, member}, is_self);
          figures.total_period += stack.weight.period & is_first;
          row.depth = std::max(row.depth, (stack.frame_count - start) & static_cast<u32>(is_first));
        });
    if (counted) share.kept[member].weight += stack.weight;
    if (counted && counts_latency) share.kept[member].latency += latency_of(profile_, stack);
  }
  for (const Row& row : std::span(share.rows).subspan(first_row)) slots[raw(row.group)] = {};
}

void RowTally::join(Share& share) {
  LargeVector<Row>& rows = histogram_.rows;
  std::vector<Figures>& further = histogram_.further_figures;
  const u32 others = histogram_.events.count - 1;
  const auto add = [](Figures& sum, const Figures& more) {
    sum.self += more.self;
    sum.total_period += more.total_period;
  };
  // Only the share's first group can have rows already.
  LargeVector<Slot>& slots = slots_.back();
  slots.resize(profile_.places.size());
  const LabelSetId split = share.rows.empty() ? LabelSetId{} : share.rows[0].labels;
  size_t first_split = rows.size();
  for (; first_split > 0 && rows[first_split - 1].labels == split; --first_split)
    slots[raw(rows[first_split - 1].group)].row = static_cast<u32>(first_split - 1);
  const size_t end_split = rows.size();
  for (const Row& row : share.rows) {
    u32 number = row.labels == split ? slots[raw(row.group)].row : kNoRow;
    const Figures* const more = share.further_figures.data() + row.further;
    if (number == kNoRow) {
      number = static_cast<u32>(rows.size());
      Row& added = rows.emplace_back(row);
      added.number = number;
      added.further = static_cast<u32>(further.size());
      if (others > 0) further.insert(further.end(), more, more + others);
    } else {
      add(rows[number].figures, row.figures);
      rows[number].depth = std::max(rows[number].depth, row.depth);
      for (u32 other = 0; other < others; ++other)
        add(further[rows[number].further + other], more[other]);
    }
    if (!share.sums.empty()) histogram_.sums.add_row(number, share.sums, row.number);
  }
  for (size_t row = first_split; row < end_split; ++row) slots[raw(rows[row].group)] = {};
}

std::vector<RowTally::Kept> RowTally::add_rows() {
  const u32 members = histogram_.events.count;
  histogram_.sums = RowSums(options_, members);
  std::vector<Kept> kept(members);
  std::vector<Share> shares(options_.jobs);
  const auto add_share = [&](size_t share, unsigned worker) {
    Share own{.sums = RowSums(options_, members), .kept = std::vector<Kept>(members)};
    for_each_group(share, worker,
                   [&](LabelSetId labels, std::span<const u32> stacks, std::span<Slot> slots) {
                     add_group(labels, stacks, slots, own);
                   });
    shares[worker] = std::move(own);
  };
  parallel_pipeline(shares_, options_.jobs, add_share, [&](size_t share, unsigned worker) {
    Share own = std::move(shares[worker]);
    for (u32 member = 0; member < members; ++member) {
      kept[member].weight += own.kept[member].weight;
      kept[member].latency += own.kept[member].latency;
    }
    if (share > 0) return join(own);
    histogram_.rows = std::move(own.rows);
    // Growing would need them twice. Room that stays unused costs nothing.
    if (shares_ > options_.jobs) histogram_.rows.reserve(2 * shares_ * histogram_.rows.size());
    histogram_.further_figures = std::move(own.further_figures);
    histogram_.sums = std::move(own.sums);
  });
  return kept;
}

void RowTally::revisit(const std::function<bool(const Row&)>& wants, const Reach& reach) {
  std::vector<const Row*> wanted;
  for (const Row& row : histogram_.rows) {
    if (wants(row)) wanted.push_back(&row);
  }
  const auto labels_of_row = [](const Row* row) { return row->labels; };
  const auto revisit_group = [&](LabelSetId labels, std::span<const u32> stacks,
                                 std::span<Slot> slots, unsigned worker) {
    const std::span own(std::ranges::lower_bound(wanted, labels, {}, labels_of_row),
                        std::ranges::upper_bound(wanted, labels, {}, labels_of_row));
    for (const Row* row : own) slots[raw(row->group)].row = row->number;
    for (size_t at = 0; at < stacks.size() && !own.empty(); ++at) {
      look_ahead(stacks, at);
      const u32 index = stacks[at];
      const Stack& stack = profile_.stacks[index];
      if (stack.origin.event != histogram_.events.first) continue;
      for_each_place(stack, [&](PlaceId place, u32 start, bool is_self) {
        Slot& slot = slots[raw(keys_[place])];
        if (slot.row != kNoRow && wanted_places_[raw(place)] &&
            std::exchange(slot.last_stack, index) != index)
          reach(histogram_.rows[slot.row], {index, start}, is_self, worker);
      });
    }
    for (const Row* row : own) slots[raw(row->group)] = {};
  };
  parallel_for(shares_, options_.jobs, [&](size_t share, unsigned worker) {
    for_each_group(share, worker,
                   [&](LabelSetId labels, std::span<const u32> stacks, std::span<Slot> slots) {
                     revisit_group(labels, stacks, slots, worker);
                   });
  });
}

}  // namespace reperf
