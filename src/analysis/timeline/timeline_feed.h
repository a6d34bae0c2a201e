#pragma once

#include "analysis/spans/span_owners.h"
#include "analysis/timeline/timeline.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

/// Passes one session's items on to a timeline, with the names of their threads and processes.
class TimelineFeed {
 public:
  /// The arguments must outlive it.
  TimelineFeed(Timeline& timeline, const Session& session, const SampleFilter& filter);

  /// For an item that has passed the filter already. Without a name, the history gives it.
  void add(const TimelineItem& item, std::string_view thread_name = {});
  /// For a slice without a stack. It is kept whole if it touches the wanted times.
  void add_if_wanted(const TimelineItem& slice, std::string_view thread_name = {});

 private:
  [[nodiscard]] TaskView view_at_end(const TimelineItem& item) const;

  Timeline& timeline_;
  const Session& session_;
  const SampleFilter& filter_;
  /// The filter without its names of threads, which the history may not know.
  SampleFilter of_ids_;
  FilterMatcher matcher_;
  SpanOwners owners_;
  absl::flat_hash_map<std::pair<Pid, Tid>, std::string> names_;
};

}  // namespace reperf
