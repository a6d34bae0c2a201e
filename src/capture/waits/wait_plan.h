#pragma once

#include <optional>
#include "format/event_spec.h"
#include "format/records/event_list.h"
#include "format/tracepoints/tracepoint_format.h"
#include "kernel/events/event_sources.h"

namespace reperf {

struct CaptureOptions;

/// Which events of elapsed time the user wants.
struct WaitOptions {
  bool wall = false;
  bool off_cpu = false;
  /// Shorter waits are added up by stack in offcpu-time.
  u64 off_cpu_threshold_nanos = 500 * kNanosPerMilli;

  [[nodiscard]] bool any() const { return wall || off_cpu; }
};

/// The scheduler's tracepoints, for a user who may see them.
struct SchedulerEvents {
  /// For all CPUs: a thread's own events miss the wake-ups that others send it.
  EventSpec waking;
  TraceField woken;
  TraceField interrupt_flags;
  TraceField leaving;
  TraceField leaving_state;
};

/// How a capture observes waits. With `wall`, its first event is the clock. Its last sampling event
/// reports the context switches. With `scheduler`, the one before that is sched_switch, which takes
/// their stacks.
struct WaitPlan : WaitOptions {
  std::optional<SchedulerEvents> scheduler;
  /// Why there are none, and the remedy.
  std::string obstacle;

  [[nodiscard]] bool takes_stacks(EventIndex event, EventIndex switches) const {
    return scheduler && raw(event) + 1 == raw(switches);
  }
};

/// Adds the events that the options need, and sets the capture's plan. Throws if the capture cannot
/// observe whole lives of threads.
void plan_waits(CaptureOptions& capture, const WaitOptions& options, const EventSources& sources);

/// The events that a recording has in place of the sampled ones: wall-clock for the clock, and
/// offcpu-time or a dummy for the one at `switches`. sched_switch becomes a dummy too.
EventList events_of_waits(const EventList& sampled, EventIndex switches, const WaitPlan& plan,
                          Pid command);

}  // namespace reperf
