#include "output/sched/sched_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

Measured missing_figure(const ScheduleQuality& quality) {
  const bool is_whole =
      quality.scope == SchedScope::machine && quality.voided == 0 && quality.unseen_wakeups == 0;
  return is_whole ? Measured::before_recording() : Measured();
}

std::vector<std::string> schedule_notes(const ScheduleQuality& quality) {
  std::vector<std::string> notes;
  if (quality.lost_events > 0 || quality.voided > 0) {
    notes.push_back(
        formatted("The recording lost {}, so {} that a loss could have falsified {} left out. "
                  "Record with a larger -m.",
                  counted(quality.lost_events, "event"), counted(quality.voided, "time"),
                  quality.voided == 1 ? "is" : "are"));
  }
  if (quality.unseen_wakeups > 0) {
    notes.push_back(formatted(
        "The delay after {} is unknown, since {}.", counted(quality.unseen_wakeups, "sleep"),
        quality.scope == SchedScope::tasks
            ? "a recording of single tasks lacks the wake-ups by timers and by other tasks. Record "
              "the whole machine, with 'reperf sched record' and no -p or -t"
            : "no wake-up was recorded. The kernel never traces those of the recorder itself; the "
              "others need sched_waking from all CPUs, as 'reperf sched record' takes it"));
  }
  if (quality.estimated_arrivals > 0 && quality.scope == SchedScope::tasks) {
    notes.push_back(formatted(
        "The start of {} on a CPU was estimated from the scheduler's accounts of run time.",
        counted(quality.estimated_arrivals, "stay")));
  }
  if (quality.switches == 0)
    notes.emplace_back(
        "The recording holds no context switch. Record for longer, or the whole machine.");
  return notes;
}

void write_thread_json(JsonWriter& json, const ThreadName& name) {
  json.key("comm").value(name.comm);
  json.key("pid").value(raw(name.pid));
  json.key("tid").value(raw(name.tid));
}

void write_quality_json(JsonWriter& json, const ScheduleQuality& quality) {
  json.key("scope").value(quality.scope == SchedScope::machine ? "machine" : "tasks");
  json.key("lost_events").value(quality.lost_events);
  json.key("voided_times").value(quality.voided);
  json.key("unseen_wakeups").value(quality.unseen_wakeups);
  json.key("estimated_arrivals").value(quality.estimated_arrivals);
}

void write_durations_json(JsonWriter& json, const Durations& durations) {
  const auto figure = [&](std::string_view name, u64 nanos) {
    json.key(name).value_or_null(durations.count() > 0, nanos);
  };
  json.object([&] {
    json.key("count").value(durations.count());
    figure("total_ns", durations.total());
    figure("min_ns", durations.min());
    figure("mean_ns", static_cast<u64>(durations.mean()));
    figure("max_ns", durations.max());
    for (const auto& [name, percent] : kSchedPercentiles) {
      std::string key = formatted("{}_ns", name);
      std::erase(key, '.');
      figure(key, durations.percentile(percent));
    }
  });
}

}  // namespace reperf
