#include "output/terminal/thread_choice.h"

#include "analysis/report/table/histogram.h"
#include "base/strings/formatted.h"

namespace reperf {

void ThreadChoice::list(const Profile& profile, EventIndex event) {
  const std::optional<ThreadList::Thread> before = chosen();
  const ThreadList all(profile);
  pane.title = formatted("The threads with samples of '{}'", profile.event(event).name);
  pane.columns = "   Share   Samples      Tid  Thread";
  pane.if_empty = "There are no samples to show.";
  pane.hints = {"Enter zoom", "q back"};
  pane.lines.clear();
  threads.clear();
  for (const Histogram& histogram :
       build_histograms(profile, {.keys = with_threads({}), .event = event})) {
    for (const Row& row : histogram.rows) {
      const ThreadList::Thread& thread = all[row.labels];
      const Weight& weight = row.figures.self;
      if (thread == before) pane.cursor = threads.size();
      threads.push_back(thread);
      pane.lines.push_back({formatted("{:7.2f}% {:>9} {:>8}  {}",
                                      percent_of(weight.period, histogram.totals[0].period),
                                      weight.samples, raw(thread.tid), thread.full_name())});
    }
  }
}

std::optional<ThreadList::Thread> ThreadChoice::chosen() const {
  return pane.cursor < threads.size() ? std::optional(threads[pane.cursor]) : std::nullopt;
}

}  // namespace reperf
