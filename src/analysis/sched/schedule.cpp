#include "analysis/sched/schedule.h"

#include <absl/container/flat_hash_map.h>
#include <deque>
#include "analysis/sched/sched_reader.h"
#include "analysis/sched/thread_tracker.h"
#include "base/strings/cpu_list.h"

namespace reperf {
namespace {

/// Holds events back for the two things that only later ones can tell.
///
/// No field says whether a recording is of the whole machine, but its first switches show it. And a
/// buffer reports a loss only when it has room again, while the gap began with its last record:
///
///     CPU 0   last record  (gap ...................)  LOST
///     CPU 1                   switch    switch                <- these must know of the gap
///
/// So while the skim has seen losses that are still to come, each CPU's last event is kept, with
/// all after it. Without losses, events pass straight through.
class SchedLookahead {
 public:
  SchedLookahead(const Session& session, ThreadTracker& tracker)
      : session_(session), tracker_(tracker) {}

  void add(std::span<SchedEvent> events) {
    if (started_ && held_.empty() && !expects_loss()) return pass_on(events);
    for (const SchedEvent& event : events) hold(event);
    if (!started_ && samples_held_ < kOpeningSamples && held_.size() < kMostHeld) return;
    size_t keep_from = end();
    if (expects_loss()) {
      for (const auto& [cpu, last] : last_of_cpu_) keep_from = std::min(keep_from, last);
    }
    release(std::max(keep_from, end() - std::min(end(), kMostHeld)));
  }

  void finish() {
    if (expects_final_loss()) mark_gap(Cpu::any);
    release(end());
  }

 private:
  static constexpr size_t kOpeningSamples = 2048;
  /// Bounds the memory, at about 24 MB, when a CPU stays silent.
  static constexpr size_t kMostHeld = 1 << 18;

  [[nodiscard]] size_t end() const { return released_ + held_.size(); }

  [[nodiscard]] bool expects_final_loss() const {
    return has_final_loss_ || session_.counts().lost_at_end();
  }

  [[nodiscard]] bool expects_loss() const {
    const RecordCounts& counts = session_.counts();
    return losses_seen_ < counts[RecordType::lost] + counts.throttles() || expects_final_loss();
  }

  void hold(const SchedEvent& event) {
    if (event.is_sample()) {
      last_of_cpu_[event.cpu] = end();
      ++samples_held_;
    }
    if (event.kind == SchedEventKind::loss) mark_gap(event.cpu);
    if (event.kind == SchedEventKind::final_loss) has_final_loss_ = true;
    if (event.kind >= SchedEventKind::loss) ++losses_seen_;
    held_.push_back(event);
  }

  void mark_gap(Cpu losing) {
    const auto mark = [&](Cpu cpu, size_t last) {
      if (last >= released_) {
        held_[last - released_].gap_follows = true;
      } else {
        tracker_.open_gap(cpu);
      }
    };
    if (losing == Cpu::any) {
      for (const auto& [cpu, last] : last_of_cpu_) mark(cpu, last);
    } else if (const auto found = last_of_cpu_.find(losing); found != last_of_cpu_.end()) {
      mark(losing, found->second);
    }
  }

  void release(size_t until) {
    if (!std::exchange(started_, true)) tracker_.start(survey());
    for (; released_ < until; ++released_) {
      pass_on({&held_.front(), 1});
      held_.pop_front();
    }
  }

  /// On the whole machine the idle task takes turns too, the recorder names init and all other
  /// processes, and whoever leaves a CPU had got it last.
  SchedScope survey() {
    bool saw_idle = false;
    bool saw_break = false;
    bool names_init = false;
    bool names_others = false;
    bool of_tasks = session_.recording().events.tracks(AttrFlag::enable_on_exec);
    absl::flat_hash_map<Cpu, Tid> running;
    for (const SchedEvent& event : held_) {
      if (event.kind == SchedEventKind::loss) running.clear();
      if (event.kind == SchedEventKind::rename && event.time == Timestamp{})
        (event.writer.pid == Pid{1} ? names_init : names_others) = true;
      of_tasks = of_tasks || event.kind == SchedEventKind::switch_in;
      if (event.kind != SchedEventKind::context_switch) continue;
      saw_idle = saw_idle || event.subject == Tid{0};
      const auto entry = running.try_emplace(event.cpu, event.subject).first;
      saw_break = std::exchange(entry->second, event.other) != event.subject || saw_break;
      nested_ = nested_ || (event.writer.tid != event.subject && event.writer.tid != Tid::none);
      if (raw(event.writer.tid) > 0) kernel_ids_.emplace(event.writer.tid, event.subject);
    }
    of_tasks = of_tasks || (saw_break && !(names_init && names_others));
    return of_tasks && !saw_idle ? SchedScope::tasks : SchedScope::machine;
  }

  void pass_on(std::span<SchedEvent> events) {
    if (!nested_) return tracker_.apply(events);
    for (SchedEvent& event : events) {
      if (translate(event)) tracker_.apply({&event, 1});
    }
  }

  /// A recorder in a PID namespace sees that namespace's ids, while tracepoints hold the kernel's
  /// own. Each switch has both. False for an event whose task has not switched yet.
  bool translate(SchedEvent& event) {
    if (event.kind == SchedEventKind::context_switch && raw(event.writer.tid) > 0)
      kernel_ids_[event.writer.tid] = event.subject;
    const auto kernel_id = [&](Tid tid) {
      const auto found = kernel_ids_.find(tid);
      return found != kernel_ids_.end() ? found->second : Tid::none;
    };
    const Tid tid = kernel_id(event.writer.tid);
    const Tid leader = kernel_id(main_thread(event.writer.pid));
    event.writer = {Pid{raw(leader != Tid::none ? leader : tid)}, tid};
    if (event.kind == SchedEventKind::fork) event.other = kernel_id(event.other);
    return tid != Tid::none || event.is_sample() || event.kind == SchedEventKind::loss;
  }

  const Session& session_;
  ThreadTracker& tracker_;
  std::deque<SchedEvent> held_;
  /// Held events are numbered. This is the number of the first.
  size_t released_ = 0;
  absl::flat_hash_map<Cpu, size_t> last_of_cpu_;
  u64 samples_held_ = 0;
  u64 losses_seen_ = 0;
  bool has_final_loss_ = false;
  bool started_ = false;
  bool nested_ = false;
  absl::flat_hash_map<Tid, Tid> kernel_ids_;
};

}  // namespace

size_t recorded_cpus(const Session& session) {
  // The most that Linux can be built for.
  constexpr size_t kMostCpus = 8192;
  return std::min<size_t>(session.recording().features.cpus_available, kMostCpus);
}

ScheduleQuality replay_schedule(Session& session, SchedObserver& observer,
                                std::optional<u32> most_frames) {
  SchedReader reader(session, most_frames);
  ThreadTracker tracker(observer);
  SchedLookahead lookahead(session, tracker);
  std::vector<std::span<SchedEvent>> runs(session.jobs());
  const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
    observer.help();
    runs[worker] = reader.read(records, worker);
  };
  const auto follow = [&](unsigned worker) {
    lookahead.add(runs[worker]);
    observer.on_pause();
  };
  session.visit_in_time_order({.prepare = [] {}, .visit = read, .finish = follow});
  lookahead.finish();
  ScheduleQuality quality = tracker.finish();
  quality.lost_events = session.counts().lost();
  return quality;
}

}  // namespace reperf
