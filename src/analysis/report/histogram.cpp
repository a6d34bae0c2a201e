#include "analysis/report/histogram.h"

#include <absl/container/flat_hash_map.h>

#include <numeric>

#include "analysis/report/row_order.h"
#include "base/formatted.h"
#include "base/parallel.h"

namespace reperf {
namespace {

constexpr u32 kNone = ~u32{0};

/// Groups stacks into rows.
class HistogramBuilder {
 public:
  HistogramBuilder(const Session& session, const Profile& profile, const HistogramOptions& options,
                   std::span<const u32> place_groups)
      : session_(session),
        profile_(profile),
        options_(options),
        place_groups_(place_groups),
        first_row_of_group_(profile.places.size(), kNone) {}

  /// `stacks` has the stacks of each of the events.
  Histogram build(const EventSpan& events, std::span<const std::vector<u32>> stacks) {
    histogram_.events = events;
    // Room that stays unused is never touched, and so costs nothing.
    histogram_.rows.reserve(std::min(profile_.places.size(), stacks[0].size()) * 2);
    select_places([](u32) { return true; });
    for (u32 member = 0; member < events.count; ++member) {
      const Weight kept = add_figures(member, stacks[member]);
      histogram_.totals.push_back(options_.relative ? kept
                                                    : profile_.totals[raw(events.first) + member]);
    }
    if (options_.call_trees) add_trees(stacks[0]);
    sort_rows(histogram_, session_, options_);
    return std::move(histogram_);
  }

 private:
  /// The part of a row's key that all frames of a stack share.
  struct Context {
    u32 comm;
    Tid tid;
    Cpu cpu;
    CommId cgroup;
  };

  struct RowLinks {
    u32 context;
    u32 group;
    /// The last visit to a stack that reached this row; recursion must count only once.
    u32 last_visit = kNone;
  };

  /// Returns the weight of the stacks that reached a row.
  Weight add_figures(u32 member, std::span<const u32> stacks) {
    Weight kept;
    for (const u32 index : stacks) {
      const Stack& stack = profile_.stacks[index];
      bool counted = false;
      for_each_row(index, [&](u32 row_index, u32 start, bool is_self) {
        Row& row = histogram_.rows[row_index];
        Figures& figures =
            member == 0 ? row.figures : histogram_.further_figures[row.further + member - 1];
        if (!std::exchange(counted, true)) kept += stack.weight;
        if (is_self) figures.self += stack.weight;
        if (is_self && options_.by_mode && member == 0) {
          const Binary& binary = session_.binaries()[profile_.place(stack.origin.self).binary];
          histogram_.mode_periods[row.modes][raw(binary.identity().mode)] += stack.weight.period;
        }
        figures.total_period += stack.weight.period;
        row.depth = std::max(row.depth, stack.frame_count - start);
      });
    }
    return kept;
  }

  template <class Accept>
  void select_places(Accept accept_group) {
    selected_places_.clear();
    for (const u32 group : place_groups_)
      selected_places_.push_back(group != kNone && accept_group(group));
  }

  /// Calls `visit(row, start of its part of the chain, whether the sample itself is there)`.
  template <class Visit>
  void for_each_row(u32 stack_index, Visit visit) {
    const Stack& stack = profile_.stacks[stack_index];
    const u32 context = context_of(stack.origin);
    ++visits_;
    const auto reach = [&](PlaceId place, u32 start, bool is_self) {
      if (!selected_places_[raw(place)]) return;
      const u32 row = row_of(context, place);
      if (std::exchange(links_[row].last_visit, visits_) != visits_) visit(row, start, is_self);
    };
    reach(stack.origin.self, 0, true);
    if (!options_.children) return;
    const OrderedChain chain(profile_.chain(stack), options_.order);
    for (u32 i = 0; i < chain.size(); ++i) reach(chain[i], i, false);
  }

  u32 context_of(const StackOrigin& origin) {
    const auto [known, added] = context_of_origin_.try_emplace(
        std::tuple(origin.comm, origin.tid, origin.cpu, origin.cgroup));
    if (!added) return known->second;
    const bool by_comm = options_.sorts_by(SortKey::comm);
    const bool by_thread = options_.sorts_by(SortKey::pid);
    // A thread that changed its name is one row, under its last name, unless names are a key too.
    const CommId comm =
        by_comm ? origin.comm : session_.history().view(Pid::none, origin.tid, kEndOfTime).comm;
    std::string label = by_comm || by_thread ? session_.history().label(comm, origin.tid) : "";
    const auto [label_index, new_label] =
        comm_indexes_.try_emplace(label, static_cast<u32>(histogram_.comms.size()));
    if (new_label) histogram_.comms.push_back(std::move(label));

    const Context context{label_index->second, by_thread ? origin.tid : Tid::none, origin.cpu,
                          origin.cgroup};
    const auto [index, new_context] = context_indexes_.try_emplace(
        std::tuple(context.comm, context.tid, context.cpu, context.cgroup),
        static_cast<u32>(contexts_.size()));
    if (new_context) contexts_.push_back(context);
    return known->second = index->second;
  }

  u32 row_of(u32 context, PlaceId place) {
    // Most places occur in one context only, and then need no hashing.
    const u32 group = place_groups_[raw(place)];
    u32* row = &first_row_of_group_[group];
    if (*row != kNone && links_[*row].context != context) {
      row = &further_rows_.try_emplace(std::pair(group, context), kNone).first->second;
    }
    if (*row == kNone) {
      *row = static_cast<u32>(histogram_.rows.size());
      const Context& key = contexts_[context];
      histogram_.rows.push_back({key.comm,
                                 key.tid,
                                 key.cpu,
                                 key.cgroup,
                                 profile_.place(place),
                                 {},
                                 static_cast<u32>(histogram_.further_figures.size())});
      histogram_.further_figures.resize(histogram_.further_figures.size() +
                                        histogram_.events.count - 1);
      histogram_.rows.back().modes = *row;
      if (options_.by_mode) histogram_.mode_periods.emplace_back();
      links_.push_back({context, group});
    }
    return *row;
  }

  void add_trees(std::span<const u32> stacks) {
    const auto min_period = static_cast<u64>(static_cast<double>(histogram_.totals[0].period) *
                                             (options_.min_branch_percent / 100));
    histogram_.min_branch_period = min_period;
    std::vector<std::vector<ChainTail>> tails(1);
    // Few rows are heavy enough for a tree, so this pass skips all other places.
    std::vector<bool> heavy_groups(place_groups_.size());
    for (size_t index = 0; index < histogram_.rows.size(); ++index) {
      Row& row = histogram_.rows[index];
      if (row.figures.total_period < min_period) continue;
      heavy_groups[links_[index].group] = true;
      row.tree = static_cast<u32>(tails.size());
      tails.emplace_back();
    }
    select_places([&](u32 group) { return heavy_groups[group]; });
    for (const u32 index : stacks) {
      for_each_row(index, [&](u32 row, u32 start, bool) {
        if (const u32 tree = histogram_.rows[row].tree; tree != 0)
          tails[tree].push_back({index, start});
      });
    }
    histogram_.trees.resize(tails.size());
    parallel_for(tails.size(), session_.jobs(), [&](size_t tree, unsigned) {
      histogram_.trees[tree] = build_call_tree(profile_, tails[tree], options_.order, min_period);
    });
  }

  const Session& session_;
  const Profile& profile_;
  const HistogramOptions& options_;
  std::span<const u32> place_groups_;

  Histogram histogram_;
  std::vector<bool> selected_places_;
  LargeVector<RowLinks> links_;
  u32 visits_ = 0;
  std::vector<Context> contexts_;
  absl::flat_hash_map<std::tuple<CommId, Tid, Cpu, CommId>, u32> context_of_origin_;
  absl::flat_hash_map<std::tuple<u32, Tid, Cpu, CommId>, u32> context_indexes_;
  absl::flat_hash_map<std::string, u32> comm_indexes_;
  LargeVector<u32> first_row_of_group_;
  absl::flat_hash_map<std::pair<u32, u32>, u32> further_rows_;
};

/// For each place, the lowest place that the sort keys cannot tell from it; none if it gets no row.
std::vector<u32> group_places(const Session& session, const Profile& profile,
                              const HistogramOptions& options) {
  const BinaryCatalog& binaries = session.binaries();
  std::vector<u32> groups(profile.places.size());
  if (options.grain() != SourceGrain::function) {
    absl::flat_hash_map<std::string, u32> by_source;
    for (u32 index = 0; index < groups.size(); ++index) {
      const Place& place = profile.places[index];
      std::string key = place_source(binaries, place, options.grain());
      if (options.sorts_by(SortKey::dso)) key += '\n' + binaries[place.binary].short_name();
      if (options.sorts_by(SortKey::symbol))
        key += formatted("\n{} {} {}", raw(place.binary), place_name(binaries, place),
                         place.named() ? raw(place.symbol) : place.offset);
      groups[index] = by_source.try_emplace(std::move(key), index).first->second;
    }
  } else if (options.sorts_by(SortKey::symbol)) {
    std::iota(groups.begin(), groups.end(), 0);
  } else if (options.sorts_by(SortKey::dso)) {
    absl::flat_hash_map<std::string_view, u32> by_name;
    for (u32 place = 0; place < groups.size(); ++place) {
      groups[place] =
          by_name.try_emplace(binaries[profile.places[place].binary].short_name(), place)
              .first->second;
    }
  }
  if (!options.children) return groups;
  FilterMatcher matcher(options.filter, session.history());
  for (u32 index = 0; index < groups.size(); ++index) {
    const Place& place = profile.places[index];
    if (!matcher.accepts(binaries[place.binary], place.symbol)) groups[index] = kNone;
  }
  return groups;
}

std::vector<EventSpan> spans_for(const Recording& recording, Grouping grouping) {
  // A table's size is its rows times its events.
  constexpr u32 kMostInOneTable = 64;
  const auto count = static_cast<u32>(recording.events.size());
  std::vector<EventSpan> wanted = event_groups(recording);
  if (grouping == Grouping::forced && wanted.size() == count) wanted = {{EventIndex{0}, count}};
  std::vector<EventSpan> spans;
  for (const EventSpan& span : wanted) {
    const u32 step = grouping == Grouping::none ? 1 : kMostInOneTable;
    for (u32 done = 0; done < span.count; done += step) {
      spans.push_back(
          {EventIndex{raw(span.first) + done}, std::min(step, span.count - done), span.group_name});
    }
  }
  return spans;
}

}  // namespace

ProfileOptions profile_options_for(const HistogramOptions& options) {
  SampleFilter filter = options.filter;
  if (options.children) filter.binaries = filter.symbols = {};
  return {.filter = std::move(filter),
          .by_thread = options.sorts_by(SortKey::pid),
          .by_cpu = options.sorts_by(SortKey::cpu),
          .by_cgroup = options.sorts_by(SortKey::cgroup),
          .by_symbol = options.sorts_by(SortKey::symbol) || options.call_trees ||
                       options.grain() != SourceGrain::function || !options.filter.symbols.empty(),
          .call_chains = options.children || options.call_trees,
          .grain = options.grain()};
}

std::vector<Histogram> build_histograms(const Session& session, const Profile& profile,
                                        const HistogramOptions& options) {
  std::vector<std::vector<u32>> stacks_of_event(profile.totals.size());
  for (u32 index = 0; index < profile.stacks.size(); ++index) {
    stacks_of_event[raw(profile.stacks[index].origin.event)].push_back(index);
  }
  const std::vector<u32> groups = group_places(session, profile, options);
  std::vector<Histogram> histograms;
  for (const EventSpan& span : spans_for(session.recording(), options.grouping)) {
    const auto totals = std::span(profile.totals).subspan(raw(span.first), span.count);
    if (std::all_of(totals.begin(), totals.end(),
                    [](const Weight& total) { return total.samples == 0; }))
      continue;
    histograms.push_back(HistogramBuilder(session, profile, options, groups)
                             .build(span, std::span(stacks_of_event).subspan(raw(span.first))));
  }
  return histograms;
}

}  // namespace reperf
