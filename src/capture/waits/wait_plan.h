#pragma once

#include <optional>
#include "format/event_spec.h"
#include "format/records/events/event_list.h"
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

/// Where the events for waits are among a capture's.
struct WaitEvents {
  std::optional<EventIndex> clock;
  /// Takes the clock's place while switches are frequent. A timer that is due before the kernel's
  /// own tick must be programmed at each switch, which takes microseconds in a virtual machine.
  std::optional<EventIndex> slow_clock;
  /// sched_switch.
  std::optional<EventIndex> stacks;
  /// A dummy that reports the context switches.
  EventIndex switches{};

  [[nodiscard]] bool is_clock(EventIndex event) const {
    return event == clock || event == slow_clock;
  }
  /// Whether nothing but a dummy, or offcpu-time, stands for it in the recording.
  [[nodiscard]] bool is_auxiliary(EventIndex event) const {
    return event == slow_clock || event == stacks || event == switches;
  }
  /// Whether a WaitWatcher switches it on and off.
  [[nodiscard]] bool is_paced(EventIndex event) const {
    return is_auxiliary(event) || (slow_clock && event == clock);
  }
};

/// How a capture observes waits.
struct WaitPlan : WaitOptions {
  bool has_slow_clock = false;
  std::optional<SchedulerEvents> scheduler;
  /// Why there are none, and the remedy.
  std::string obstacle;

  [[nodiscard]] WaitEvents events_among(size_t sampling_events) const;
};

/// Adds the events that the options need, and sets the capture's plan. Throws if the capture cannot
/// observe whole lives of threads.
void plan_waits(CaptureOptions& capture, const WaitOptions& options, const EventSources& sources);

/// The events that a recording has in place of the sampled ones: wall-clock for the clock, and
/// offcpu-time or dummies for the auxiliary ones.
EventList events_of_waits(const EventList& sampled, const WaitEvents& roles, const WaitPlan& plan,
                          Pid command);

}  // namespace reperf
