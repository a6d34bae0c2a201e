#include "output/report/thread_totals_text.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

using CountLine = std::vector<std::string>;

/// The first is the heading.
std::vector<CountLine> lines_of_counts(const ThreadTotals& counts, ThreadTotalsLayout layout) {
  const bool is_raw = layout == ThreadTotalsLayout::raw;
  std::vector<CountLine> lines{CountLine{"PID", "TID"}};
  if (is_raw) {
    lines[0].insert(lines[0].end(), {"Name", "Raw", "Count"});
  } else {
    for (const ThreadTotals::Event& event : counts.events)
      lines[0].push_back(printable(event.name));
  }
  for (const ThreadTotals::Thread& thread : counts.threads) {
    const CountLine ids{std::to_string(raw(thread.task.pid)), std::to_string(raw(thread.task.tid))};
    for (size_t column = 0; column < counts.events.size(); ++column) {
      const ThreadTotals::Event& event = counts.events[column];
      if (is_raw || column == 0) lines.push_back(ids);
      CountLine& line = lines.back();
      if (is_raw) line.insert(line.end(), {printable(event.name), formatted("{:x}", event.index)});
      line.push_back(std::to_string(thread.counts[column]));
    }
  }
  return lines;
}

}  // namespace

std::string thread_totals_text(const ThreadTotals& counts, ThreadTotalsLayout layout, bool quiet) {
  const std::vector<CountLine> lines = lines_of_counts(counts, layout);
  std::vector<size_t> widths(lines[0].size());
  for (const CountLine& line : lines) {
    for (size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], line[column].size());
  }
  std::string text;
  for (size_t index = quiet ? 1 : 0; index < lines.size(); ++index) {
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string& cell = lines[index][column];
      text.append(index == 0 && column == 0 ? "# " : "  ");
      text.append(widths[column] - cell.size(), ' ').append(cell);
    }
    text += '\n';
  }
  return text;
}

}  // namespace reperf
