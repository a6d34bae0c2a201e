#include "analysis/report/table/comparison.h"

#include <cmath>
#include <map>
#include "analysis/profile/projection.h"
#include "analysis/profile/stacks/stack_table.h"
#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Of the normal distribution, for a two-sided test at 5%.
constexpr double kCriticalValue = 1.96;

std::vector<EventIndex> sampled_events(const Profile& profile) {
  std::vector<EventIndex> events;
  for (u32 event = 0; event < profile.events.size(); ++event) {
    if (profile.events[event].total.samples > 0) events.push_back(EventIndex{event});
  }
  return events;
}

/// Hides the random part of the names of GCC's, Clang's and mktemp's temporary files, which would
/// keep the same command from matching itself in another run.
std::string without_random_names(std::string line) {
  struct Form {
    std::string_view before;
    size_t length;
    std::string_view characters;
  };
  constexpr std::string_view kAlphanumeric =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  constexpr auto kForms = std::to_array<Form>({{"/cc", 6, kAlphanumeric},
                                               {"/tmp.", 10, kAlphanumeric},
                                               {"-", 6, kAlphanumeric.substr(0, 16)}});
  for (const std::string_view word : split(line, " ")) {
    if (word.find("/tmp/") == std::string_view::npos) continue;
    for (const auto& [before, length, characters] : kForms) {
      const size_t at = word.rfind(before);
      if (at == std::string_view::npos) continue;
      const size_t start = at + before.size();
      if (std::min(word.size(), word.find_first_not_of(characters, start)) == start + length)
        std::fill_n(line.begin() + (&word[start] - line.data()), length, 'X');
    }
  }
  return line;
}

void drop_what_differs_between_runs(Profile& profile) {
  for (size_t index = 0; index < profile.label_keys.size(); ++index) {
    const Key* key = profile.label_keys[index];
    for (LabelSet& labels : profile.label_sets) {
      Label& label = labels[index];
      if (key == &kCommandLineKey) label.text = without_random_names(std::move(label.text));
      if (key == &kVmKey) label = {.text = key->field_text({label.number, label.text})};
    }
  }
  sort_labels(profile);
}

void fill_rows(Comparison& comparison, const std::array<const Profile*, 2>& profiles,
               const SortKeys& keys, bool relative) {
  std::map<std::vector<std::string>, std::array<Weight, 2>> rows;
  for (size_t side = 0; side < 2; ++side) {
    const Profile& profile = *profiles[side];
    const Histogram histogram =
        build_histograms(
            profile, {.keys = keys, .relative = relative, .event = comparison.event_indexes[side]})
            .at(0);
    comparison.totals[side] = histogram.totals[0];
    comparison.trials[side] = histogram.totals[0].samples;
    comparison.losses[side] = profile.losses;
    comparison.lasts[side] = profile.event(comparison.event_indexes[side]).is_wall_clock;
    for (const Row& row : histogram.rows) {
      std::vector<std::string> names;
      for (const Key* key : keys) {
        const KeyValue value = key->value(profile, row.labels, row.place);
        names.push_back(key == &kVmKey ? key->field_text(value) : key->text(value));
        if (key == &kCommandLineKey) names.back() = without_random_names(std::move(names.back()));
      }
      const Weight weight =
          comparison.lasts[side] ? as_clock_ticks(row.figures.self) : row.figures.self;
      comparison.trials[side] += weight.samples - row.figures.self.samples;
      rows[std::move(names)][side] += weight;
    }
  }
  for (const auto& [names, weights] : rows) comparison.rows.push_back({names, weights});
}

void align_rows(ComparisonSet& set) {
  if (set.size() == 1) return;
  std::map<std::vector<std::string>, Weight> baseline;
  for (const Comparison& comparison : set) {
    for (const ComparedRow& row : comparison.rows) baseline[row.names] = row.weights[0];
  }
  for (Comparison& comparison : set) {
    const std::vector<ComparedRow> own = std::exchange(comparison.rows, {});
    auto next = own.begin();
    for (const auto& [names, weight] : baseline) {
      const bool has_it = next != own.end() && next->names == names;
      comparison.rows.push_back({names, {weight, has_it ? (next++)->weights[1] : Weight{}}});
    }
  }
}

long double diff_rank(const Comparison& comparison, const ComparedRow& row,
                      const DiffOrder& order) {
  if (comparison.file != order.file) return row.weights[0].period;
  if (order.measure == DiffMeasure::delta) return comparison.change(row);
  if (order.measure == DiffMeasure::ratio) return row.ratio().value_or(0);
  if (order.measure == DiffMeasure::weighted) return row.weighted_change(order.factors);
  return std::abs(comparison.change(row));
}

}  // namespace

Weight as_clock_ticks(Weight weight) {
  constexpr u64 kLongestTick = 5 * kNanosPerMilli;
  return {std::max(weight.samples, weight.period / kLongestTick), weight.period};
}

std::optional<double> ComparedRow::ratio() const {
  if (weights[0].period == 0) return std::nullopt;
  return static_cast<double>(weights[1].period) / static_cast<double>(weights[0].period);
}

double Comparison::share(const ComparedRow& row, size_t side) const {
  return percent_of(row.weights[side].period, totals[side].period);
}

bool Comparison::is_share_noise(const ComparedRow& row) const {
  // The two-sided test of two proportions, with the correction that small counts need.

  const auto before = static_cast<double>(trials[0]);
  const auto after = static_cast<double>(trials[1]);
  const double pooled =
      static_cast<double>(row.weights[0].samples + row.weights[1].samples) / (before + after);
  const double spread = 1 / before + 1 / after;
  return std::abs(change(row)) / 100 - spread / 2 <=
         kCriticalValue * std::sqrt(pooled * (1 - pooled) * spread);
}

bool is_weight_noise(const std::array<Weight, 2>& weights) {
  // If nothing changed, both counts are Poisson with one mean weight, and each sample adds its
  // period.
  const auto [before, after] = weights;
  const auto period = [](Weight own, Weight other) {
    const Weight known = own.samples > 0 ? own : other;
    return static_cast<double>(known.period) / static_cast<double>(std::max<u64>(1, known.samples));
  };
  const double step = (period(before, after) + period(after, before)) / 2;
  const auto [first, second] =
      std::pair(static_cast<double>(before.period), static_cast<double>(after.period));
  return std::abs(second - first) - step <= kCriticalValue * std::sqrt((first + second) * step);
}

std::vector<Comparison> compare_profiles(const Profile& older, const Profile& newer,
                                         const SortKeys& keys, bool relative) {
  const std::vector<EventIndex> old_events = sampled_events(older);
  const std::vector<EventIndex> new_events = sampled_events(newer);
  std::vector<Comparison> comparisons;
  for (const EventIndex before : old_events) {
    const std::string& name = older.event(before).name;
    for (const EventIndex after : new_events) {
      const std::string& new_name = newer.event(after).name;
      if (name != new_name && old_events.size() + new_events.size() > 2) continue;
      comparisons.push_back({name == new_name ? name : formatted("{}' against '{}", name, new_name),
                             {before, after}});
      comparisons.back().event_names = {name, new_name};
      const WeightUnit unit = older.event(before).unit;
      if (name == new_name || (unit == WeightUnit::nanoseconds && unit == newer.event(after).unit))
        comparisons.back().unit = unit;
      fill_rows(comparisons.back(), {&older, &newer}, keys, relative);
      break;
    }
  }
  return comparisons;
}

std::vector<ComparisonSet> compare_with_baseline(std::span<const Profile> profiles,
                                                 const SortKeys& keys, bool relative) {
  std::map<EventIndex, ComparisonSet> by_event;
  for (size_t file = 1; file < profiles.size(); ++file) {
    for (Comparison& comparison : compare_profiles(profiles[0], profiles[file], keys, relative)) {
      comparison.file = file;
      ComparisonSet& set = by_event[comparison.event_indexes[0]];
      set.push_back(std::move(comparison));
    }
  }
  std::vector<ComparisonSet> sets;
  sets.reserve(by_event.size());
  for (auto& [event, set] : by_event) align_rows(sets.emplace_back(std::move(set)));
  return sets;
}

void arrange_rows(ComparisonSet& set, const DiffOrder& order) {
  const auto chosen = std::ranges::find(set, order.file, &Comparison::file);
  const Comparison& leader = chosen != set.end() ? *chosen : set.front();
  std::vector<size_t> shown;
  for (size_t row = 0; row < leader.rows.size(); ++row) {
    if (!order.baseline_only || leader.rows[row].weights[0].samples > 0) shown.push_back(row);
  }
  std::ranges::stable_sort(shown, std::greater(), [&](size_t index) {
    const ComparedRow& row = leader.rows[index];
    return std::tuple(!row.is_absent(), diff_rank(leader, row, order),
                      std::abs(row.period_change()));
  });
  for (Comparison& comparison : set) {
    std::vector<ComparedRow> all = std::exchange(comparison.rows, {});
    for (const size_t row : shown) comparison.rows.push_back(std::move(all[row]));
  }
}

Profile overlay(Profile older, Profile newer, const Comparison& comparison, const SortKeys& keys) {
  StackTable both;
  for (u32 side = 0; side < 2; ++side) {
    Profile& profile = side == 0 ? older : newer;
    for (Stack& stack : profile.stacks) {
      if (std::exchange(stack.origin.event, EventIndex{side}) != comparison.event_indexes[side])
        stack.weight = {};
    }
    drop_what_differs_between_runs(profile);
    project(profile, {.keys = keys, .by_name = true});
    // Only synthetic frames are left, so this also drops the binaries, whose ids would clash.
    drop_unused(profile);
    const WeightUnit unit = comparison.unit.value_or(WeightUnit::count);
    profile.events = {{"before", unit}, {"after", unit}};
    profile.events[side].total = comparison.totals[side];
    profile.groups = {{EventIndex{0}}, {EventIndex{1}}};
    both.absorb(std::move(profile));
  }
  Profile profile = both.take();
  sort_places(profile);
  return profile;
}

}  // namespace reperf
