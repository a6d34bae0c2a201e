#include "output/export/folded_text.h"

#include <algorithm>

namespace reperf {
void write_folded(const Sink& sink, const NamedProfile& profile, u32 event, bool counts_periods) {
  std::vector<std::pair<std::string, u64>> lines;
  for (const NamedProfile::Stack& stack : profile.stacks) {
    if (stack.event != event) continue;
    std::string& line =
        lines.emplace_back("", counts_periods ? stack.weight.period : stack.weight.samples).first;
    const auto append = [&](const std::string& name) {
      line += name;
      std::replace(line.end() - std::ssize(name), line.end(), ';', ':');
      line += ';';
    };
    append(profile.threads[stack.thread].name);
    for (const u32 function : profile.chain(stack)) append(profile.functions[function].name);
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
