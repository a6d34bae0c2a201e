#include "base/strings/cpu_list.h"

#include <algorithm>
#include <cassert>
#include <iterator>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

CpuList parse_cpu_list(std::string_view text) {
  std::vector<std::pair<i32, i32>> ranges;
  for (const std::string_view range : split(text, ", \t\r\n")) {
    const size_t dash = range.find('-');
    const auto first = parse_integer<i32>(range.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_integer<i32>(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxCpus) {
      throw Error(formatted("'{}' is not a CPU number or a range of them", printable(range)),
                  "Write CPUs as in 0,2-5.");
    }
    ranges.emplace_back(*first, *last);
  }
  std::sort(ranges.begin(), ranges.end());
  CpuList cpus;
  for (const auto& [first, last] : ranges) {
    for (i32 cpu = cpus.empty() ? first : std::max(first, raw(cpus.back()) + 1); cpu <= last; ++cpu)
      cpus.push_back(Cpu{cpu});
  }
  return cpus;
}

std::string format_cpu_list(const CpuList& cpus) {
  std::vector<std::string> ranges;
  for (size_t first = 0; first < cpus.size();) {
    size_t last = first;
    while (last + 1 < cpus.size() && raw(cpus[last + 1]) == raw(cpus[last]) + 1) ++last;
    ranges.push_back(first == last ? formatted("{}", raw(cpus[first]))
                                   : formatted("{}-{}", raw(cpus[first]), raw(cpus[last])));
    first = last + 1;
  }
  return join(ranges, ",");
}

bool contains(const CpuList& cpus, Cpu cpu) {
  return std::binary_search(cpus.begin(), cpus.end(), cpu);
}

CpuList intersect(const CpuList& left, const CpuList& right) {
  assert(std::ranges::is_sorted(left) && std::ranges::is_sorted(right));
  CpuList common;
  std::set_intersection(left.begin(), left.end(), right.begin(), right.end(),
                        std::back_inserter(common));
  return common;
}

}  // namespace reperf
