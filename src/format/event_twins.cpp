#include "format/event_twins.h"

#include <map>

namespace reperf {

std::vector<size_t> first_twins(std::span<const EventOfKind> events) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> repeats;
  std::map<std::pair<std::string_view, size_t>, size_t> firsts;
  std::vector<size_t> twins;
  twins.reserve(events.size());
  for (const EventOfKind& event : events) {
    const size_t own = twins.size();
    const size_t repeat = repeats[{event.shared_name, event.kind}]++;
    const size_t first = firsts.try_emplace({event.shared_name, repeat}, own).first->second;
    twins.push_back(event.shared_name.empty() ? own : first);
  }
  return twins;
}

}  // namespace reperf
