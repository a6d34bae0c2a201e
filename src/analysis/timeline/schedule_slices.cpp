#include "analysis/timeline/schedule_slices.h"

#include "analysis/sched/schedule.h"
#include "analysis/spans/span_rules.h"
#include "analysis/timeline/timeline_feed.h"
#include "base/strings/text.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

class ScheduleSlices final : public SchedObserver {
 public:
  ScheduleSlices(Timeline& timeline, const Session& session, const SampleFilter& filter)
      : source_(timeline.add_source("scheduler")), feed_(timeline, session, filter) {}

  void on_arrival(const SchedThread& thread, Timestamp time, Cpu cpu, const Arrival& arrival,
                  std::span<const QueueMove> /*moves*/) override {
    const u64 delay = arrival.delay.nanos();
    const ThreadState asleep = !arrival.delay.known() ? ThreadState::sleeping_or_runnable
                               : arrival.state == 'D' ? ThreadState::disk_wait
                                                      : ThreadState::sleeping;
    if (arrival.wait.nanos() > delay)
      add(thread, asleep, raw(time) - delay, arrival.wait.nanos() - delay, cpu);
    add(thread, ThreadState::runnable, raw(time), delay, cpu);
  }

  void on_departure(const SchedThread& thread, const SchedEvent& event,
                    const Departure& departure) override {
    add(thread, ThreadState::running, raw(event.time), departure.run.nanos(), event.cpu);
  }

 private:
  void add(const SchedThread& thread, ThreadState state, u64 end, u64 nanos, Cpu cpu) {
    if (nanos == 0 || nanos > end || !thread.recorded || thread.name->is_idle()) return;
    feed_.add_if_wanted({.source = source_,
                         .task = {thread.name->pid, thread.name->tid},
                         .start = Timestamp{end - nanos},
                         .nanos = nanos,
                         .cpu = cpu,
                         .name = state_name(state)},
                        thread.name->comm);
  }

  TimelineSource source_;
  TimelineFeed feed_;
};

}  // namespace

bool has_schedule(const Recording& recording) {
  const auto lacks_cpus = [](const RecordedEvent& event) {
    return is_of_schedule(event) && !event.attr.samples(PERF_SAMPLE_CPU);
  };
  return SpanRuleBuilder(recording).field("sched:sched_switch", "next_pid") &&
         std::none_of(recording.events.begin(), recording.events.end(), lacks_cpus);
}

bool is_of_schedule(const RecordedEvent& event) {
  return is_one_of(event.name,
                   "sched:sched_switch sched:sched_waking sched:sched_wakeup "
                   "sched:sched_wakeup_new sched:sched_stat_runtime");
}

void add_schedule(Timeline& timeline, Session& session, const SampleFilter& filter) {
  ScheduleSlices slices(timeline, session, filter);
  replay_schedule(session, slices);
}

}  // namespace reperf
