#include "analysis/report/table/histogram.h"

#include <cmath>
#include <numeric>

#include "analysis/report/table/hierarchy.h"
#include "analysis/report/table/row_order.h"
#include "analysis/report/table/row_tally.h"
#include "base/strings/formatted.h"
#include "base/threads/parallel.h"

namespace reperf {
namespace {

void add_total_means(Histogram& histogram) {
  for (u32 member = 0; member < histogram.events.count; ++member) {
    u64& total = histogram.total_means.emplace_back();
    for (const Row& row : histogram.rows)
      total += histogram.amount(Figure::mean_cycles, row, member);
  }
}

void add_sample_times(Histogram& histogram, RowTally& tally, const Profile& profile, u32 most) {
  constexpr u32 kNone = ~u32{0};
  std::vector<u32> row_of_stack(profile.stacks.size(), kNone);
  tally.revisit([](const Row& row) { return row.figures.self.samples > 0; },
                [&](const Row& row, StackPart part, bool is_self, unsigned) {
                  if (is_self) row_of_stack[part.stack] = row.number;
                });
  histogram.sample_times.resize(histogram.rows.size());
  for (const TimedStack& sample : profile.samples) {
    if (const u32 row = row_of_stack[sample.stack]; row != kNone)
      histogram.sample_times[row].push_back(sample.time);
  }
  for (std::vector<Timestamp>& times : histogram.sample_times) {
    std::ranges::sort(times);
    const size_t kept = std::min<size_t>(times.size(), most);
    for (size_t at = 0; at < kept; ++at) times[at] = times[at * times.size() / kept];
    times.resize(kept);
  }
}

void add_trees(Histogram& histogram, RowTally& tally, const Profile& profile,
               const HistogramOptions& options) {
  const auto min_period = static_cast<u64>(static_cast<double>(histogram.totals[0].period) *
                                           (options.min_branch_percent / 100));
  histogram.min_branch_period = min_period;
  // The largest trees come first, so that no worker is left alone with one at the end.
  std::vector<Row*> heavy;
  for (Row& row : histogram.rows) {
    if (row.figures.total_period >= min_period) heavy.push_back(&row);
  }
  std::ranges::sort(heavy, std::greater(),
                    [](const Row* row) { return row->figures.total_period; });
  for (u32 index = 0; index < heavy.size(); ++index) heavy[index]->tree = index + 1;
  histogram.trees.resize(heavy.size() + 1);

  // By worker, and by tree.
  std::vector<std::vector<std::vector<StackPart>>> tails(options.jobs);
  tally.revisit([](const Row& row) { return row.tree != 0; },
                [&](const Row& row, StackPart part, bool, unsigned worker) {
                  if (tails[worker].empty()) tails[worker].resize(histogram.trees.size());
                  tails[worker][row.tree].push_back(part);
                });
  parallel_for(heavy.size(), options.jobs, [&](size_t index, unsigned) {
    std::vector<StackPart> all;
    for (auto& of_worker : tails) {
      if (of_worker.empty()) continue;
      const std::vector<StackPart> some = std::move(of_worker[index + 1]);
      all.insert(all.end(), some.begin(), some.end());
    }
    histogram.trees[index + 1] = heavy_branches(profile, all, options.order, min_period);
  });
}

/// The histogram has its events and keys.
void fill(Histogram& histogram, const Profile& profile, const HistogramOptions& options,
          std::vector<u32> stacks, const std::vector<bool>& wanted_places) {
  {
    RowTally tally(profile, options, std::move(stacks), wanted_places, histogram);
    const std::vector<RowTally::Kept> kept = tally.add_rows();
    for (u32 member = 0; member < kept.size(); ++member) {
      const ProfileEvent& event = histogram.events_in(profile)[member];
      histogram.totals.push_back(options.relative ? kept[member].weight : event.total);
      histogram.total_latencies.push_back(options.relative ? kept[member].latency : event.latency);
    }
    if (options.keys.names(Figure::mean_cycles_share)) add_total_means(histogram);
    if (options.sample_times > 0) add_sample_times(histogram, tally, profile, options.sample_times);
    if (options.call_trees) add_trees(histogram, tally, profile, options);
  }
  sort_rows(histogram, profile, options);
}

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

bool is_counted(const Profile& profile, LabelSetId labels, const HistogramOptions& options) {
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
  std::vector<bool> counted_labels(profile.label_sets.size());
  for (u32 labels = 0; labels < counted_labels.size(); ++labels)
    counted_labels[labels] = is_counted(profile, LabelSetId{labels}, options);
  for (u32 index = 0; index < profile.stacks.size(); ++index) {
    const StackOrigin& origin = profile.stacks[index].origin;
    if (counted_labels[raw(origin.labels)]) stacks_of_event[raw(origin.event)].push_back(index);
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
    std::vector<u32> stacks = std::move(stacks_of_event[raw(span.first)]);
    for (const auto& more : std::span(stacks_of_event).subspan(raw(span.first) + 1, span.count - 1))
      stacks.insert(stacks.end(), more.begin(), more.end());
    fill(histograms.emplace_back(Histogram{.events = span, .keys = keys}), profile, options,
         std::move(stacks), wanted_places);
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
    if (stack.origin.event != histogram.events.first ||
        !is_counted(profile, stack.origin.labels, options))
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
