#pragma once

#include <absl/container/flat_hash_map.h>
#include <map>
#include "capture/waits/thread_clock.h"
#include "capture/waits/wait_plan.h"

namespace reperf {

/// Encodes the intervals of threads' lives as samples of wall-clock and of offcpu-time.
class IntervalWriter {
 public:
  /// `events` are those of `events_of_waits`. The plan must outlive it.
  IntervalWriter(const WaitPlan& plan, const EventList& events, EventIndex switches);

  /// No sample is written with an earlier time: readers rely on a round not reaching far into the
  /// past.
  void set_earliest_time(Timestamp time) { earliest_ = time; }
  void add(const LifeInterval& interval);
  /// Writes the sums of short waits; with `all`, also the waits that have not ended.
  void flush(bool all);
  /// Before the stacks of a thread lose their meaning.
  void flush_thread(Task task);
  /// Moves the samples to the end of `records`.
  void take(std::string& records);

 private:
  void add_off_cpu(const LifeInterval& interval);
  void write_wall(const LifeInterval& interval);
  void write_off_cpu(const LifeInterval& interval, u16 flags = 0);
  void write(const RecordedEvent& event, const LifeInterval& interval, Sample& sample,
             u16 flags = 0);

  const WaitPlan& plan_;
  RecordedEvent wall_;
  RecordedEvent off_cpu_;
  Timestamp earliest_{};
  /// The parts so far of each thread's present wait.
  absl::flat_hash_map<Tid, LifeInterval> open_waits_;
  /// By thread, and then by user chain.
  std::map<Task, std::map<std::vector<u64>, LifeInterval>> short_waits_;
  std::vector<u64> chain_;
  ByteWriter out_;
};

}  // namespace reperf
