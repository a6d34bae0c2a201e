#include "analysis/compare/function_times.h"

#include <cmath>

#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr double kLeastFunctionShare = 0.005;

double typical_time(const std::vector<double>& times, double resolution) {
  PairedDifferences from_zero(resolution);
  for (const double time : times) from_zero.add(time);
  return std::max(0.0, from_zero.centre());
}

}  // namespace

ProfileOptions FunctionTimes::profile_options() {
  ProfileOptions options;
  options.keys.list = {&kBinaryKey, &kSymbolKey};
  options.by_address = false;
  return options;
}

void FunctionTimes::add_run(size_t round, size_t command, const Profile& profile) {
  for (const Stack& stack : profile.stacks) {
    const Place& place = profile.place(stack.origin.self);
    Function& function =
        functions_[{profile.name_or_address(place), profile.kind(place) == CodeKind::kernel}];
    function.binaries.emplace(profile.module_name(place));
    function.times.push_back({round, command, static_cast<double>(stack.weight.period)});
    total_ += stack.weight;
  }
}

std::vector<double> FunctionTimes::Function::by_round(size_t command, size_t rounds) const {
  std::vector<double> sums(rounds);
  for (const Time& time : times) {
    if (time.command == command && time.round < rounds) sums[time.round] += time.nanos;
  }
  return sums;
}

std::vector<FunctionChange> FunctionTimes::changes(size_t command, size_t rounds) const {
  // The choice goes by the sum of both commands, so it says nothing about their difference.
  std::vector<std::pair<double, const decltype(functions_)::value_type*>> judged;
  double whole = 0;
  for (const auto& entry : functions_) {
    double nanos = 0;
    for (const Time& time : entry.second.times)
      nanos += time.command == 0 || time.command == command ? time.nanos : 0;
    judged.emplace_back(nanos, &entry);
    whole += nanos;
  }
  std::erase_if(judged,
                [&](const auto& each) { return each.first <= whole * kLeastFunctionShare; });
  if (judged.empty()) return {};

  const double risk = kTrialRisk / static_cast<double>(judged.size() * (commands_ - 1));
  // With at most a sample or two in a run, the centre must be the mean: the median would be 0.
  const double resolution =
      2 * static_cast<double>(total_.period) / static_cast<double>(total_.samples);
  std::vector<FunctionChange> changes;
  for (const auto& [nanos, entry] : judged) {
    const std::vector<double> before = entry->second.by_round(0, rounds);
    const std::vector<double> after = entry->second.by_round(command, rounds);
    PairedDifferences differences(resolution);
    for (size_t round = 0; round < rounds; ++round) differences.add(after[round] - before[round]);
    FunctionChange& change = changes.emplace_back();
    change.name = entry->first.first;
    change.binaries = join(entry->second.binaries, ", ");
    change.before = typical_time(before, resolution);
    change.after = typical_time(after, resolution);
    change.difference = Change::judge(differences.estimate(risk));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const FunctionChange& change) {
    return std::pair(change.difference.is_real(), std::abs(change.difference.estimate.centre));
  });
  return changes;
}

}  // namespace reperf
