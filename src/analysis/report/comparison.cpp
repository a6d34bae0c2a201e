#include "analysis/report/comparison.h"

#include <cmath>
#include <map>
#include "base/formatted.h"

namespace reperf {
namespace {

std::vector<u32> sampled_events(const NamedProfile& profile) {
  std::vector<u32> events;
  for (u32 event = 0; event < profile.events.size(); ++event) {
    if (profile.events[event].total.samples > 0) events.push_back(event);
  }
  return events;
}

void fill_rows(Comparison& comparison, const std::array<const NamedProfile*, 2>& profiles,
               const HistogramOptions& keys) {
  std::map<std::array<std::string, 3>, std::array<Weight, 2>> rows;
  for (size_t side = 0; side < 2; ++side) {
    const NamedProfile& profile = *profiles[side];
    comparison.totals[side] = profile.events[comparison.event_indexes[side]].total;
    for (const NamedProfile::Stack& stack : profile.stacks) {
      if (stack.event != comparison.event_indexes[side]) continue;
      const NamedProfile::Function& function = profile.functions[stack.self];
      const NamedProfile::Module& module = profile.modules[function.module];
      rows[{keys.sorts_by(SortKey::comm) ? profile.threads[stack.thread].name : "",
            keys.sorts_by(SortKey::dso) ? module.name : "",
            keys.sorts_by(SortKey::symbol)
                ? formatted("[{}] {}", mode_mark(module.mode), function.name)
                : ""}][side] += stack.weight;
    }
  }
  for (const auto& [names, weights] : rows)
    comparison.rows.push_back({names[0], names[1], names[2], weights});
}

}  // namespace

double Comparison::share(const ComparedRow& row, size_t side) const {
  return totals[side].period == 0 ? 0
                                  : 100.0 * static_cast<double>(row.weights[side].period) /
                                        static_cast<double>(totals[side].period);
}

bool Comparison::is_noise(const ComparedRow& row) const {
  // The two-sided test of two proportions, with the correction that small counts need.
  constexpr double kCriticalValue = 1.96;
  const auto before = static_cast<double>(totals[0].samples);
  const auto after = static_cast<double>(totals[1].samples);
  const double pooled =
      static_cast<double>(row.weights[0].samples + row.weights[1].samples) / (before + after);
  const double spread = 1 / before + 1 / after;
  return std::abs(change(row)) / 100 - spread / 2 <=
         kCriticalValue * std::sqrt(pooled * (1 - pooled) * spread);
}

std::vector<Comparison> compare_profiles(const NamedProfile& older, const NamedProfile& newer,
                                         const std::vector<SortKey>& keys) {
  const std::vector<u32> old_events = sampled_events(older);
  const std::vector<u32> new_events = sampled_events(newer);
  std::vector<Comparison> comparisons;
  for (const u32 before : old_events) {
    const std::string& name = older.events[before].name;
    for (const u32 after : new_events) {
      const std::string& new_name = newer.events[after].name;
      if (name != new_name && old_events.size() + new_events.size() > 2) continue;
      comparisons.push_back({name == new_name ? name : formatted("{}' against '{}", name, new_name),
                             {before, after}});
      fill_rows(comparisons.back(), {&older, &newer}, {.keys = keys});
      break;
    }
  }
  return comparisons;
}

NamedProfile overlay(NamedProfile older, NamedProfile newer, const Comparison& comparison) {
  for (u32 side = 0; side < 2; ++side) {
    NamedProfile& profile = side == 0 ? older : newer;
    std::erase_if(profile.stacks, [&](const NamedProfile::Stack& stack) {
      return stack.event != comparison.event_indexes[side];
    });
    for (NamedProfile::Stack& stack : profile.stacks) stack.event = side;
    for (NamedProfile::Module& module : profile.modules)
      module = {module.name, module.name, "", module.mode};
    for (NamedProfile::Thread& thread : profile.threads)
      thread = {thread.name, Pid::none, Tid::none};
    profile.events = {{"before"}, {"after"}};
    profile.events[side].total = comparison.totals[side];
  }
  return combine(older, newer);
}

}  // namespace reperf
