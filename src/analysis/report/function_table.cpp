#include "analysis/report/function_table.h"

#include <algorithm>
#include <map>

namespace reperf {
std::vector<FunctionRow> function_rows(const NamedProfile& profile, const StackChoice& choice,
                                       bool by_total) {
  std::vector<FunctionRow> rows(profile.functions.size());
  std::vector<const NamedProfile::Stack*> last_seen(rows.size());
  for (const NamedProfile::Stack& stack : profile.stacks) {
    if (!choice.accepts(stack)) continue;
    rows[stack.self].self += stack.weight;
    for (const u32 function : profile.chain(stack)) {
      if (std::exchange(last_seen[function], &stack) != &stack)
        rows[function].total += stack.weight;
    }
  }
  for (u32 function = 0; function < rows.size(); ++function) rows[function].function = function;
  std::erase_if(
      rows, [&](const FunctionRow& row) { return (by_total ? row.total : row.self).samples == 0; });
  std::stable_sort(rows.begin(), rows.end(), [&](const FunctionRow& a, const FunctionRow& b) {
    return by_total
               ? std::tie(a.total.period, a.self.period) > std::tie(b.total.period, b.self.period)
               : a.self.period > b.self.period;
  });
  return rows;
}

Relative first_relative(const NamedProfile& profile, const StackChoice& choice, u32 function,
                        Relatives direction) {
  Relative start{function};
  for (u32 index = 0; index < profile.stacks.size(); ++index) {
    const NamedProfile::Stack& stack = profile.stacks[index];
    if (!choice.accepts(stack)) continue;
    // In a recursion, the occurrence that leaves the most to see.
    const auto chain = profile.chain(stack);
    const auto frame = direction == Relatives::callees
                           ? std::find(chain.begin(), chain.end(), function) - chain.begin()
                           : chain.rend() - std::find(chain.rbegin(), chain.rend(), function) - 1;
    if (frame < 0 || frame == std::ssize(chain)) continue;
    start.weight += stack.weight;
    start.occurrences.push_back({index, static_cast<u32>(frame)});
  }
  return start;
}

std::vector<Relative> next_relatives(const NamedProfile& profile, const Relative& from,
                                     Relatives direction) {
  std::map<u32, Relative> by_function;
  for (const Relative::Occurrence& occurrence : from.occurrences) {
    const NamedProfile::Stack& stack = profile.stacks[occurrence.stack];
    const u32 frame = direction == Relatives::callees ? occurrence.frame + 1 : occurrence.frame - 1;
    if (frame >= stack.frame_count) continue;
    const u32 function = profile.chain(stack)[frame];
    Relative& relative = by_function.try_emplace(function, Relative{function}).first->second;
    relative.weight += stack.weight;
    relative.occurrences.push_back({occurrence.stack, frame});
  }
  std::vector<Relative> relatives;
  relatives.reserve(by_function.size());
  for (auto& [function, relative] : by_function) relatives.push_back(std::move(relative));
  std::stable_sort(relatives.begin(), relatives.end(), [](const Relative& a, const Relative& b) {
    return a.weight.period > b.weight.period;
  });
  return relatives;
}

}  // namespace reperf
