#include "cli/shared/sort_options.h"

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {

std::vector<SortKey> parse_sort_keys(std::string_view list) {
  const std::vector<std::string> names{"comm", "pid",    "dso",     "symbol",
                                       "cpu",  "cgroup", "srcline", "srcfile"};
  std::vector<SortKey> keys;
  if (list.starts_with('+')) keys = HistogramOptions().keys;
  for (const std::string_view word : split(list, "+, ")) {
    // Rows are ordered by overhead first in any case.
    if (word == "overhead") continue;
    const std::string wanted = word == "tid" ? "pid" : lower_case(word);
    const auto name = std::find_if(names.begin(), names.end(),
                                   [&](const std::string& n) { return n.starts_with(wanted); });
    if (name == names.end()) {
      throw Error(formatted("reperf cannot sort by '{}'", printable(word)),
                  formatted("{}The keys are {}.", suggest(word, names), join(names, ", ")));
    }
    const auto key = static_cast<SortKey>(name - names.begin());
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) keys.push_back(key);
  }
  if (keys.empty())
    throw Error("no key is named", formatted("The keys are {}.", join(names, ", ")));
  return keys;
}

}  // namespace reperf
