#include "cli/commands/report/thread_view.h"

#include "base/strings/formatted.h"
#include "cli/syntax/choices.h"

namespace reperf {
namespace {

constexpr auto kThreadTotalsLayouts = word_table<ThreadTotalsLayout>(
    "layout", {{"normal", ThreadTotalsLayout::normal}, {"raw", ThreadTotalsLayout::raw}});

}  // namespace

OptionTable ThreadView::options() {
  return {flag("T,threads", "Add each thread's counts, from 'record -s'", shown_),
          choice_option("pretty", "LAYOUT",
                        "For -T. normal: a column for each event (default); raw: a line for each",
                        kThreadTotalsLayouts, layout_)};
}

void ThreadView::prepare(InputOptions& input, bool has_tables) const {
  if (layout_ && !shown_) throw Error("--pretty lays out the counts of -T", "Add that option.");
  if (!shown_) return;
  if (!has_tables)
    throw Error("-T adds to the tables of text", "Leave out --json, --stats, --tasks and -D.");
  input.allow_rereading();
}

void ThreadView::show(InputOptions& input, bool quiet) const {
  if (!shown_) return;
  const auto session = input.start(input.open(), false, false);
  const ThreadTotals counts = sum_thread_totals(*session);
  input.end_progress();
  print(thread_totals_text(counts, layout_.value_or(ThreadTotalsLayout::normal), quiet));
  if (counts.threads.empty()) {
    print_note(formatted(
        "'{}' has no counts of threads. 'reperf record -s' takes them, from the threads and "
        "children that start and end while it records.",
        session->recording().name));
  }
}

}  // namespace reperf
