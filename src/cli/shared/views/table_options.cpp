#include "cli/shared/views/table_options.h"

#include <unistd.h>

#include "base/files/file.h"
#include "cli/syntax/choices.h"

namespace reperf {
namespace {

std::vector<size_t> parse_column_widths(std::string_view list) {
  constexpr u64 kWidestColumn = 4096;
  std::vector<size_t> widths;
  do {
    widths.push_back(parse_whole_number(trim(take_until(list, ',')), 0, kWidestColumn));
  } while (!list.empty());
  return widths;
}

bool output_takes_colors() {
  const std::string terminal = environment("TERM");
  return !terminal.empty() && terminal != "dumb" && environment("NO_COLOR").empty() &&
         ::isatty(STDOUT_FILENO) != 0;
}

}  // namespace

OptionTable table_options(HistogramOptions& options, ReportStyle& style) {
  return {flag("H,hierarchy", "Make each key a level of rows; {KEY,KEY} in --sort is one level",
               options.hierarchy),
          valued("w,column-widths", "WIDTHS",
                 "Of the columns from the left, as in 0,8,20; 0 is as wide as needed",
                 [&](std::string_view list) { style.widths = parse_column_widths(list); }),
          number_option("group-sort-idx", "N", "Order a group's rows by its event N, from 0",
                        options.sorted_member)};
}

Option percentage_option(bool& is_relative) {
  static constexpr auto kIsRelative =
      word_table<bool>("kind of percentage", {{"absolute", false}, {"relative", true}});
  return choice_option("percentage", "OF",
                       "absolute: shares of all samples (default); relative: of filtered ones",
                       kIsRelative, is_relative);
}

Option color_option(bool& colors) {
  colors = output_takes_colors();
  return {"stdio-color", Takes::value_if_any, "WHEN",
          "Colour large shares: always, never or auto (default), which is on a terminal",
          [&colors, by_default = colors](std::string_view word) {
            const auto choices = word_table<bool>(
                "time for colours", {{"always", true}, {"never", false}, {"auto", by_default}});
            colors = word.empty() || choices.parse(word);
          }};
}

}  // namespace reperf
