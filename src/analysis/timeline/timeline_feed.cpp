#include "analysis/timeline/timeline_feed.h"

namespace reperf {

TimelineFeed::TimelineFeed(Timeline& timeline, const Session& session, const SampleFilter& filter)
    : timeline_(timeline),
      session_(session),
      filter_(filter),
      of_ids_(filter),
      matcher_(of_ids_, session.history()) {
  of_ids_.comms.clear();
  owners_.read_from(session);
}

TaskView TimelineFeed::view_at_end(const TimelineItem& item) const {
  return session_.history().view(item.task.pid, item.task.tid,
                                 {item.start + item.nanos, kEndOfTime.position});
}

void TimelineFeed::add(const TimelineItem& item, std::string_view thread_name) {
  const Timestamp end = item.start + item.nanos;
  if (!is_real_time(end)) return;
  if (thread_name.empty()) thread_name = session_.history().name(view_at_end(item).comm);
  const auto [known, added] = names_.try_emplace({item.task.pid, item.task.tid});
  if (added || known->second != thread_name) {
    known->second = thread_name;
    timeline_.name_thread(item.task, end, thread_name, owners_.name_of(item.task.pid, end));
  }
  timeline_.add(item);
}

void TimelineFeed::add_if_wanted(const TimelineItem& slice, std::string_view thread_name) {
  const auto is_touched = [&](const TimeRange& range) {
    return slice.start <= range.last && range.first <= slice.start + slice.nanos;
  };
  if (!filter_.cpus.empty() && !contains(filter_.cpus, slice.cpu)) return;
  if (filter_.socket && !contains(filter_.socket_cpus, slice.cpu)) return;
  if (!filter_.times.empty() && std::ranges::none_of(filter_.times, is_touched)) return;
  if (filter_.selects_tasks()) {
    const TaskView task = view_at_end(slice);
    if (thread_name.empty()) thread_name = session_.history().name(task.comm);
    if (!matcher_.accepts(task) || !(filter_.comms.empty() || filter_.comms.contains(thread_name)))
      return;
  }
  add(slice, thread_name);
}

}  // namespace reperf
