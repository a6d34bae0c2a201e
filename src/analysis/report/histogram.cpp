#include "analysis/report/histogram.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <numeric>

#include "analysis/report/hierarchy.h"
#include "analysis/report/row_order.h"
#include "base/formatted.h"
#include "base/parallel.h"

namespace reperf {
namespace {

constexpr u32 kNone = ~u32{0};

/// Groups stacks into rows.
class HistogramBuilder {
 public:
  HistogramBuilder(const Profile& profile, const HistogramOptions& options,
                   std::shared_ptr<const RowKeys> keys, const std::vector<bool>& wanted_places)
      : profile_(profile),
        options_(options),
        keys_(*keys),
        wanted_places_(wanted_places),
        histogram_{.keys = std::move(keys)},
        selected_places_(wanted_places),
        first_row_of_group_(profile.places.size(), kNone),
        first_row_of_labels_(profile.label_sets.size(), kNone) {}

  /// `stacks` has the stacks of each of the events.
  Histogram build(const EventSpan& events, std::span<const std::vector<u32>> stacks) {
    histogram_.events = events;
    histogram_.sums = RowSums(options_, events.count);
    // Room that stays unused is never touched, and so costs nothing.
    histogram_.rows.reserve(std::min(profile_.places.size(), stacks[0].size()) * 2);

    for (u32 member = 0; member < events.count; ++member) {
      const Kept kept = add_figures(member, stacks[member]);
      const ProfileEvent& event = profile_.events[raw(events.first) + member];
      histogram_.totals.push_back(options_.relative ? kept.weight : event.total);
      histogram_.total_latencies.push_back(options_.relative ? kept.latency : event.latency);
    }
    if (options_.keys.names(Figure::mean_cycles_share)) add_total_means();
    if (options_.sample_times > 0) add_sample_times(stacks[0]);
    if (options_.call_trees) add_trees(stacks[0]);
    sort_rows(histogram_, profile_, options_);
    return std::move(histogram_);
  }

 private:
  struct RowLinks {
    LabelSetId labels;
    PlaceId group;
    /// The last visit to a stack that reached this row; recursion must count only once.
    u32 last_visit = kNone;
  };

  /// Of the stacks that reached a row.
  struct Kept {
    Weight weight;
    u64 latency = 0;
  };

  Kept add_figures(u32 member, std::span<const u32> stacks) {
    Kept kept;
    const bool has_sums = !histogram_.sums.empty();
    const bool counts_latency = options_.counts_latency();
    for (const u32 index : stacks) {
      const Stack& stack = profile_.stacks[index];
      bool counted = false;
      for_each_row(index, [&](u32 row_index, u32 start, bool is_self) {
        Row& row = histogram_.rows[row_index];
        Figures& figures =
            member == 0 ? row.figures : histogram_.further_figures[row.further + member - 1];
        counted = true;
        if (is_self) figures.self += stack.weight;
        if (has_sums) [[unlikely]]
          histogram_.sums.add(profile_, stack, {row_index, member}, is_self);
        figures.total_period += stack.weight.period;
        row.depth = std::max(row.depth, stack.frame_count - start);
      });
      if (counted) kept.weight += stack.weight;
      if (counted && counts_latency) kept.latency += latency_of(profile_, stack);
    }
    return kept;
  }

  void add_total_means() {
    for (u32 member = 0; member < histogram_.events.count; ++member) {
      u64& total = histogram_.total_means.emplace_back();
      for (const Row& row : histogram_.rows)
        total += histogram_.amount(Figure::mean_cycles, row, member);
    }
  }

  void add_sample_times(std::span<const u32> stacks) {
    std::vector<u32> row_of_stack(profile_.stacks.size(), kNone);
    for (const u32 index : stacks) {
      for_each_row(index, [&](u32 row, u32, bool is_self) {
        if (is_self) row_of_stack[index] = row;
      });
    }
    histogram_.sample_times.resize(histogram_.rows.size());
    for (const TimedStack& sample : profile_.samples) {
      if (const u32 row = row_of_stack[sample.stack]; row != kNone)
        histogram_.sample_times[row].push_back(sample.time);
    }
    for (std::vector<Timestamp>& times : histogram_.sample_times) {
      std::ranges::sort(times);
      const size_t kept = std::min<size_t>(times.size(), options_.sample_times);
      for (size_t at = 0; at < kept; ++at) times[at] = times[at * times.size() / kept];
      times.resize(kept);
    }
  }

  /// Calls `visit(row, start of its part of the chain, whether the sample itself is there)`.
  template <class Visit>
  void for_each_row(u32 stack_index, Visit visit) {
    const Stack& stack = profile_.stacks[stack_index];
    const LabelSetId labels = keys_[stack.origin.labels];
    ++visits_;
    const auto reach = [&](PlaceId place, u32 start, bool is_self) {
      if (!selected_places_[raw(place)]) return;
      const u32 row = row_of(labels, place);
      if (std::exchange(links_[row].last_visit, visits_) != visits_) visit(row, start, is_self);
    };
    reach(stack.origin.self, 0, true);
    if (!options_.children) return;
    const OrderedChain chain(profile_.chain(stack), options_.order);
    for (u32 i = 0; i < chain.size(); ++i) reach(chain[i], i, false);
  }

  u32 row_of(LabelSetId labels, PlaceId place) {
    // Most places occur with one label set only, or the other way round, and then need no hashing.
    const PlaceId group = keys_[place];
    u32* row = &first_row_of_group_[raw(group)];
    if (*row != kNone && links_[*row].labels != labels) {
      row = &first_row_of_labels_[raw(labels)];
      if (*row != kNone && links_[*row].group != group)
        row = &further_rows_.try_emplace(std::pair(group, labels), kNone).first->second;
    }
    if (*row == kNone) {
      *row = static_cast<u32>(histogram_.rows.size());
      histogram_.rows.push_back({labels,
                                 group,
                                 profile_.place(place),
                                 {},
                                 static_cast<u32>(histogram_.further_figures.size())});
      histogram_.further_figures.resize(histogram_.further_figures.size() +
                                        histogram_.events.count - 1);
      histogram_.rows.back().number = *row;
      links_.push_back({labels, group});
    }
    return *row;
  }

  void add_trees(std::span<const u32> stacks) {
    const auto min_period = static_cast<u64>(static_cast<double>(histogram_.totals[0].period) *
                                             (options_.min_branch_percent / 100));
    histogram_.min_branch_period = min_period;
    std::vector<std::vector<StackPart>> tails(1);
    // Few rows are heavy enough for a tree, so this pass skips all other places.
    std::vector<bool> heavy_groups(profile_.places.size());
    for (Row& row : histogram_.rows) {
      if (row.figures.total_period < min_period) continue;
      heavy_groups[raw(row.group)] = true;
      row.tree = static_cast<u32>(tails.size());
      tails.emplace_back();
    }
    for (u32 place = 0; place < selected_places_.size(); ++place)
      selected_places_[place] = wanted_places_[place] && heavy_groups[raw(keys_[PlaceId{place}])];
    for (const u32 index : stacks) {
      for_each_row(index, [&](u32 row, u32 start, bool) {
        if (const u32 tree = histogram_.rows[row].tree; tree != 0)
          tails[tree].push_back({index, start});
      });
    }
    histogram_.trees.resize(tails.size());
    parallel_for(tails.size(), options_.jobs, [&](size_t tree, unsigned) {
      histogram_.trees[tree] = heavy_branches(profile_, tails[tree], options_.order, min_period);
    });
  }

  const Profile& profile_;
  const HistogramOptions& options_;
  const RowKeys& keys_;
  const std::vector<bool>& wanted_places_;
  Histogram histogram_;
  std::vector<bool> selected_places_;
  LargeVector<RowLinks> links_;
  u32 visits_ = 0;
  LargeVector<u32> first_row_of_group_;
  std::vector<u32> first_row_of_labels_;
  absl::flat_hash_map<std::pair<PlaceId, LabelSetId>, u32> further_rows_;
};

/// For each place, whether it may get a row.
std::vector<bool> choose_places(const Profile& profile, const HistogramOptions& options) {
  std::vector<bool> wanted(profile.places.size(), true);
  const SampleFilter& filter = options.filter;
  const bool filters_rows = options.children && filter.selects_places();
  if (!filters_rows && options.symbol_part.empty()) return wanted;
  for (u32 index = 0; index < wanted.size(); ++index) {
    const Place& place = profile.places[index];
    // An inlined function goes with the one that holds its code.
    if (filters_rows)
      wanted[index] = !place.is_synthetic() && filter.accepts(*profile.binary(place)) &&
                      (filter.symbols.empty() ||
                       filter.accepts_function(profile.name({place.binary, place.symbol})));
    if (wanted[index] && !options.symbol_part.empty())
      wanted[index] = profile.name(place).find(options.symbol_part) != std::string_view::npos;
  }
  return wanted;
}

bool is_counted(const Profile& profile, const Stack& stack, const HistogramOptions& options) {
  const LabelSetId labels = stack.origin.labels;
  for (const LabelFilter& filter : options.label_filters) {
    if (!filter.accepts(profile.label(labels, *filter.key))) return false;
  }
  return !options.accepts_labels || options.accepts_labels(labels);
}

std::vector<EventSpan> spans_for(const Profile& profile, const HistogramOptions& options) {
  // A table's size is its rows times its events.
  constexpr u32 kMostInOneTable = 64;
  if (options.event) {
    const auto led = std::ranges::find(profile.groups, *options.event, &EventSpan::first);
    const bool brings_group = options.metrics_over && led != profile.groups.end();
    return {{*options.event, brings_group ? std::min(led->count, kMostInOneTable) : 1}};
  }
  const Grouping grouping = options.grouping;
  const auto count = static_cast<u32>(profile.events.size());
  std::vector<EventSpan> wanted = profile.groups;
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

u64 Histogram::amount(Figure figure, const Row& row, u32 member) const {
  const Figures& own = figures(row, member);
  switch (figure) {
    case Figure::children: return own.total_period;
    case Figure::overhead:
    case Figure::period:
    case Figure::cycles_share:
    case Figure::cycles: return own.self.period;
    case Figure::samples: return own.self.samples;
    case Figure::mean_cycles_share:
    case Figure::mean_cycles: return own.self.period / std::max<u64>(1, own.self.samples);
    default: return sums.of(figure, {row.number, member});
  }
}

u64 Histogram::whole(Figure figure, u32 member) const {
  if (figure == Figure::latency || figure == Figure::latency_children)
    return total_latencies[member];
  return figure == Figure::mean_cycles_share ? total_means[member] : totals[member].period;
}

double Histogram::value_of(const BoundMetric& metric, const Row& row) const {
  std::vector<EventReading> readings;
  u64 samples = 0;
  for (const std::vector<u32>& members : metric.value.inputs) {
    Weight sum;
    for (const u32 member : members) sum += figures(row, member).self;
    readings.push_back({static_cast<double>(sum.period)});
    samples += sum.samples;
  }
  return samples > 0 ? metric.value.formula.evaluate(readings) * metric.metric.scale : NAN;
}

KeyValue Histogram::value(const Profile& profile, const Key& key, const Row& row,
                          u32 member) const {
  KeyValue shown = key.value(profile, row.labels, row.place);
  if (key.in_row == InRow::as_it_is) return shown;
  const u64 samples = figures(row, member).self.samples;
  if (key.in_row == InRow::sum) return {static_cast<i64>(static_cast<u64>(shown.number) * samples)};
  const std::span<const u64> summed = sums.of(key, {row.number, member});
  if (summed.empty()) return shown;
  switch (key.in_row) {
    case InRow::mean:
      return {samples == 0 ? 0 : static_cast<i64>((summed[0] + samples / 2) / samples)};
    case InRow::ratio: return {scaled_ratio(summed[0], summed[1])};
    case InRow::total: return {static_cast<i64>(summed[0])};
    default: {
      // The largest share stands for them all.
      const auto largest = std::ranges::max_element(summed) - summed.begin();
      return {largest, key.classes[static_cast<size_t>(largest)]};
    }
  }
}

ProfileOptions profile_options_for(const HistogramOptions& options) {
  SampleFilter filter = options.filter;
  if (options.children) filter.binaries = filter.symbols = {};
  const bool needs_functions =
      options.call_trees || !options.filter.symbols.empty() || !options.symbol_part.empty();
  SortKeys keys = options.counts_latency() ? options.keys.with({&kParallelismKey}) : options.keys;
  for (const LabelFilter& each : options.label_filters) keys = keys.with({each.key});
  return {.filter = std::move(filter),
          .keys = std::move(keys),
          .grain = needs_functions ? Grain::function : Grain::binary,
          .keeps_times = options.sample_times > 0,
          .call_chains = options.children || options.call_trees};
}

std::vector<Histogram> build_histograms(const Profile& profile, const HistogramOptions& options) {
  if (options.hierarchy) return build_hierarchies(profile, options);
  std::vector<std::vector<u32>> stacks_of_event(profile.events.size());
  for (u32 index = 0; index < profile.stacks.size(); ++index) {
    const Stack& stack = profile.stacks[index];
    if (is_counted(profile, stack, options))
      stacks_of_event[raw(stack.origin.event)].push_back(index);
  }
  SortKeys of_rows = options.keys;
  std::erase_if(of_rows.list, [&](const Key* key) { return options.sums(*key); });
  const auto keys = std::make_shared<const RowKeys>(profile, of_rows);
  const std::vector<bool> wanted_places = choose_places(profile, options);
  std::vector<Histogram> histograms;
  for (const EventSpan& span : spans_for(profile, options)) {
    const auto events = std::span(profile.events).subspan(raw(span.first), span.count);
    if (!options.keeps_empty && std::ranges::all_of(events, [](const ProfileEvent& event) {
          return event.total.samples == 0;
        }))
      continue;
    histograms.push_back(HistogramBuilder(profile, options, keys, wanted_places)
                             .build(span, std::span(stacks_of_event).subspan(raw(span.first))));
    if (!options.metrics_over) continue;
    std::vector<std::string> names;
    for (const ProfileEvent& event : events) names.push_back(event.name);
    histograms.back().metrics = options.metrics_over(names);
  }
  return histograms;
}

std::vector<StackPart> chains_through(const Profile& profile, const Histogram& histogram,
                                      const Row& row, const HistogramOptions& options) {
  std::vector<StackPart> tails;
  for (u32 index = 0; index < profile.stacks.size(); ++index) {
    const Stack& stack = profile.stacks[index];
    if (stack.origin.event != histogram.events.first || !is_counted(profile, stack, options))
      continue;
    const OrderedChain chain(profile.chain(stack), options.order);
    u32 start = 0;
    while (start < chain.size() && !histogram.is_in(row, stack.origin.labels, chain[start]))
      ++start;
    if (start < chain.size()) tails.push_back({index, start});
  }
  return tails;
}

}  // namespace reperf
