#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include "base/clock_reading.h"
#include "base/threads/background.h"
#include "capture/waits/sleeper_reader.h"
#include "capture/waits/wait_plan.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

class TwinEvents;

/// The thread that observes what a target's own events cannot, and that bounds their cost.
///
/// - It drains the wake-ups of all CPUs.
/// - It looks at the threads through /proc: once when switches begin to be reported, for those that
///   sleep already; and about every millisecond where switches bring no stacks or are not reported.
/// - The stack of a switch costs the target some 12 us, and its bare report 3. So as switches grow
///   more frequent, it has the kernel stop taking the stacks and slow the clock, and then stop
///   reporting them.
///
/// Any thread may use it.
class WaitWatcher {
 public:
  /// A wake-up, which may concern any thread of the machine.
  struct Wake {
    Timestamp time;
    /// Tid::none for an interrupt.
    Tid waker;
    Tid woken;
  };

  /// `grid` is open, with the events of the plan. The references and the twins,
  /// if any, must outlive it.
  WaitWatcher(const WaitPlan& plan, const EventGrid& grid, const EventList& listed,
              const WaitEvents& events, const TwinEvents* twins, const OpenOptions& opening,
              unsigned jobs);
  ~WaitWatcher();

  /// Wrappers for the rings of samples and of tasks.
  DrainWrapper watch_drains();

  /// Names the threads that exist. A command's is observed from its exec on, if `from_exec`.
  void start(std::span<const Task> threads, bool from_exec);
  void set_observing(bool observing);
  /// Asks for one look at every thread.
  void request_looks();

  /// Appends what has been observed since the last call.
  void take(std::vector<WaitStep>& steps, std::vector<Wake>& wakes);

  [[nodiscard]] Timestamp now() const { return time_on(clock_); }
  [[nodiscard]] const WaitPlan& plan() const { return plan_; }
  [[nodiscard]] const WaitEvents& events() const { return events_; }
  [[nodiscard]] bool follows_children() const { return follows_children_; }
  /// Whether the kernel's own numbers of threads are ours.
  [[nodiscard]] bool in_first_namespace() const { return in_first_namespace_; }
  /// Why the waits are less exact than they could be; empty if they are not.
  [[nodiscard]] std::string note() const;

 private:
  using Steady = std::chrono::steady_clock;

  /// A token bucket of switches.
  struct Allowance {
    double per_second;
    double most;
    double left = most;

    void spend(double switches, double seconds) {
      left = std::clamp(left + seconds * per_second - switches, -most, most);
    }
  };

  void open_wakes(const OpenOptions& opening, unsigned jobs);
  /// The switches that count against the allowances. With 4 to 16 CPUs, that is the share of four.
  [[nodiscard]] double scaled(u64 switches) const;
  void notice(Bytes records);
  void work(const std::stop_token& stop);
  /// Looks at every thread, and returns how long to rest before doing so again.
  Steady::duration look_at_threads(Steady::duration interval, const std::stop_token& stop);

  // These need the mutex.
  void mark(WaitStep::Kind kind);
  /// Switches the events on or off, as `observing_`, `paused_at_` and `takes_stacks_` say.
  void switch_events();
  void pause(Steady::time_point time);
  void keep_pace(Steady::time_point time);
  void drain_wakes();

  const WaitPlan& plan_;
  const EventGrid& grid_;
  WaitEvents events_;
  const TwinEvents* twins_;
  clockid_t clock_;
  bool follows_children_;
  bool in_first_namespace_;
  std::optional<EventGrid> wake_grid_;
  RingSet wake_rings_;
  Doorbell bell_;

  mutable std::mutex mutex_;
  std::vector<WaitStep> steps_;
  std::vector<Wake> wakes_;
  size_t bytes_held_ = 0;
  std::vector<Task> newborn_;
  bool observing_ = false;
  bool wants_looks_ = false;
  bool was_denied_ = false;
  bool takes_stacks_ = true;
  Allowance stacks_allowed_{.per_second = 1500, .most = 500};
  Allowance reports_allowed_{.per_second = 20'000, .most = 10'000};
  /// As `reports_allowed_`, but spent by the switches that looks count. Those are known before the
  /// next drain, and during a pause.
  Allowance turns_allowed_ = reports_allowed_;
  Steady::time_point turns_at_ = Steady::now();
  Steady::time_point allowance_at_ = Steady::now();
  std::optional<Steady::time_point> paused_at_;
  Steady::duration paused_for_{};
  /// When to repeat the last `switch_events`, for threads that were born during it.
  std::optional<Steady::time_point> repeat_at_;

  /// Only `thread_` uses these.
  std::map<Task, SleeperReader> readers_;
  std::jthread thread_;
};

}  // namespace reperf
