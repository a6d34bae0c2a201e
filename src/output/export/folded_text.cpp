#include "output/export/folded_text.h"

#include <algorithm>

namespace reperf {
void write_folded(const Sink& sink, const Profile& profile, EventIndex event, bool counts_periods) {
  std::vector<std::string> names;
  names.reserve(profile.places.size());
  for (const Place& place : profile.places) {
    std::string& name = names.emplace_back(profile.name_or_address(place));
    std::replace(name.begin(), name.end(), ';', ':');
    name += ';';
  }
  std::vector<std::pair<std::string, u64>> lines;
  for (const Stack& stack : profile.stacks) {
    if (stack.origin.event != event) continue;
    std::string& line =
        lines.emplace_back("", counts_periods ? stack.weight.period : stack.weight.samples).first;
    const auto chain = profile.chain(stack);
    size_t size = 0;
    for (const PlaceId frame : chain) size += names[raw(frame)].size();
    line.reserve(size);
    for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame) line += names[raw(*frame)];
    line.back() = ' ';
  }
  std::sort(lines.begin(), lines.end());

  TextBuffer out;
  for (auto line = lines.begin(); line != lines.end();) {
    const std::string& text = line->first;
    u64 count = 0;
    for (; line != lines.end() && line->first == text; ++line) count += line->second;
    out.put(text);
    out.decimal(count);
    out.put('\n');
    if (out.size() > 64 * kKiB) out.flush_to(sink);
  }
  out.flush_to(sink);
}

}  // namespace reperf
