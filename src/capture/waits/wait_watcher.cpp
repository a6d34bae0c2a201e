#include "capture/waits/wait_watcher.h"

#include <poll.h>

#include <unistd.h>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/start_thread.h"
#include "capture/sampling/ring_sizing.h"
#include "capture/unwinding/copy_plan.h"
#include "capture/unwinding/twin_events.h"
#include "format/records/task_records.h"
#include "kernel/machine/process_search.h"
#include "kernel/machine/time_slice.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

using namespace std::chrono_literals;

/// The allowance after a pause. It is small, so that a storm that goes on is noticed at once.
constexpr double kSwitchBurstAfterPause = 500;
constexpr auto kSwitchPause = 1s;

constexpr auto kShortestLookInterval = 1ms;
/// Looking takes at most one part in this many of a CPU.
constexpr u64 kRestPerLook = 25;
/// Each takes three descriptors.
constexpr size_t kMostThreadsWithOpenFiles = 8;
/// Bounds the stacks that wait for `take`.
constexpr size_t kMostHeldStackBytes = 64 * kMiB;

constexpr u64 kWakeRingSize = 2 * kMiB;
/// TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI.
constexpr u64 kInInterrupt = 0x08 | 0x10 | 0x40;

}  // namespace

WaitWatcher::WaitWatcher(const WaitPlan& plan, const EventGrid& grid, const EventList& listed,
                         const WaitEvents& events, const TwinEvents* twins,
                         const OpenOptions& opening, unsigned jobs)
    : plan_(plan),
      grid_(grid),
      events_(events),

      twins_(twins),
      clock_(listed[events.switches].attr.clockid),
      follows_children_(listed[events.switches].attr.has(AttrFlag::inherit) ||
                        grid.threads()[0].tid == Tid::none),
      in_first_namespace_(is_in_first_pid_namespace()) {
  if (plan.scheduler) open_wakes(opening, jobs);
}

WaitWatcher::~WaitWatcher() {
  thread_.request_stop();
  bell_.ring();
}

void WaitWatcher::open_wakes(const OpenOptions& opening, unsigned jobs) {
  const CpuList cpus = Topology().online();
  const u64 size = affordable_ring_size(kWakeRingSize, {cpus.size(), physical_memory()});
  EventSpec waking = plan_.scheduler.value().waking;
  EventAttr& attr = waking.attr;
  attr.period = 1;
  attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
  attr.clockid = clock_;
  attr.wakeup = static_cast<u32>(size / 4);
  for (const AttrFlag flag : {AttrFlag::disabled, AttrFlag::use_clockid, AttrFlag::watermark})
    attr.set(flag);
  EventGrid& grid = wake_grid_.emplace(EventSpecs{waking}, cpus, std::vector<Task>(1), jobs);
  open_grid(grid, opening);
  wake_rings_ = RingSet(grid, 0, 1, {size / page_size()});
}

DrainWrapper WaitWatcher::watch_drains() {
  return [this](std::string& records, const std::function<void()>& drain) {
    const size_t first = records.size();
    drain();
    notice(Bytes(records).subspan(first));
  };
}

double WaitWatcher::scaled(u64 switches) const {
  // More CPUs share the cost, but one thread still has to read it all.
  return static_cast<double>(switches) /
         std::clamp(static_cast<double>(grid_.cpus().size()) / 4, 1.0, 4.0);
}

void WaitWatcher::notice(Bytes records) {
  u64 switches = 0;
  std::vector<Task> born;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::context_switch || record.type == RecordType::switch_cpu_wide) {
      switches += (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0 ? 1 : 0;
    } else if (record.type == RecordType::lost) {
      switches += decode_lost_count(record) / 2;
    } else if (record.type == RecordType::fork && follows_children_) {
      const TaskRecord task = decode_task(record);
      born.push_back({task.pid, task.tid});
    }
  });

  const std::scoped_lock lock(mutex_);
  newborn_.insert(newborn_.end(), born.begin(), born.end());
  // Without a look now and then, ended threads would pile up.
  if (constexpr size_t kMostNewborn = 1 << 14; newborn_.size() > kMostNewborn) {
    wants_looks_ = true;
    bell_.ring();
  }
  if (paused_at_ || !observing_) return;
  const Steady::time_point time = Steady::now();
  const std::chrono::duration<double> elapsed = time - std::exchange(allowance_at_, time);
  for (Allowance* allowed : {&stacks_allowed_, &reports_allowed_})
    allowed->spend(scaled(switches), elapsed.count());
  const bool takes_stacks = stacks_allowed_.left > (takes_stacks_ ? 0 : stacks_allowed_.most / 2);
  if (reports_allowed_.left < 0) return pause(time);
  if (std::exchange(takes_stacks_, takes_stacks) == takes_stacks) return;
  switch_events();
  wants_looks_ = true;
  bell_.ring();
}

void WaitWatcher::mark(WaitStep::Kind kind) { steps_.push_back({.time = now(), .kind = kind}); }

void WaitWatcher::switch_events() {
  const bool reports = observing_ && !paused_at_;
  const bool in_detail = reports && takes_stacks_;
  const auto set = [&](std::optional<EventIndex> index, bool enabled) {
    if (index)
      grid_.set_enabled(
          enabled, [&](const EventSpec& event) { return &event == &grid_.events()[raw(*index)]; });
  };
  if (wake_grid_) wake_grid_->set_enabled(reports, every_event);
  if (events_.slow_clock) set(events_.clock, in_detail);
  set(events_.slow_clock, observing_ && !in_detail);
  set(events_.stacks, in_detail);
  // The kernel serves first the event that was enabled last, and a copy must come before its
  // sample.
  if (twins_ != nullptr) twins_->set_paced_enabled(in_detail);
  set(events_.switches, reports);
  repeat_at_ = Steady::now() + 20ms;
}

void WaitWatcher::start(std::span<const Task> threads, bool from_exec) {
  const std::scoped_lock lock(mutex_);
  for (const Task thread : threads) {
    if (thread.pid == Pid{::getpid()}) continue;
    newborn_.push_back(thread);
    steps_.push_back({.kind = WaitStep::Kind::birth, .task = thread});
  }
  observing_ = from_exec;
  if (from_exec && wake_grid_) wake_grid_->set_enabled(true, every_event);
  thread_ = start_thread([this](const std::stop_token& stop) { work(stop); });
}

void WaitWatcher::set_observing(bool observing) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(observing_, observing) == observing) return;
  if (paused_at_) paused_for_ += Steady::now() - *paused_at_;
  paused_at_.reset();
  if (observing) switch_events();
  mark(observing ? WaitStep::Kind::start : WaitStep::Kind::stop);
  if (!observing) switch_events();
  wants_looks_ = observing;
  bell_.ring();
}

void WaitWatcher::request_looks() {
  const std::scoped_lock lock(mutex_);
  wants_looks_ = true;
  bell_.ring();
}

void WaitWatcher::pause(Steady::time_point time) {
  mark(WaitStep::Kind::pause);
  paused_at_ = time;
  takes_stacks_ = false;
  switch_events();
  bell_.ring();
}

void WaitWatcher::keep_pace(Steady::time_point time) {
  if (repeat_at_ && time >= *repeat_at_) {
    switch_events();
    repeat_at_.reset();
  }
  const bool is_storm = turns_allowed_.left < 0;
  if (is_storm && observing_ && !paused_at_ && !takes_stacks_) pause(time);
  if (!paused_at_ || is_storm || time < *paused_at_ + kSwitchPause) return;
  paused_for_ += time - *paused_at_;
  paused_at_.reset();
  switch_events();
  mark(WaitStep::Kind::resume);
  reports_allowed_.left = kSwitchBurstAfterPause;
  allowance_at_ = time;
  wants_looks_ = true;
}

void WaitWatcher::drain_wakes() {
  if (!plan_.scheduler || !wake_grid_) return;
  std::string records;
  wake_rings_.drain_into(records);
  const SampleLayout layout(wake_grid_->events()[0].attr);
  const SchedulerEvents& fields = *plan_.scheduler;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::sample) return;
    const Bytes data = layout.raw_data_of(record);
    const bool in_interrupt =
        (fields.interrupt_flags.number_in(data, record.order) & kInInterrupt) != 0;
    wakes_.push_back({layout.time_of(record), in_interrupt ? Tid::none : layout.tid_of(record),
                      Tid{static_cast<i32>(fields.woken.number_in(data, record.order))}});
  });
}

void WaitWatcher::take(std::vector<WaitStep>& steps, std::vector<Wake>& wakes) {
  const std::scoped_lock lock(mutex_);
  drain_wakes();
  std::ranges::move(steps_, std::back_inserter(steps));
  wakes.insert(wakes.end(), wakes_.begin(), wakes_.end());
  steps_.clear();
  wakes_.clear();
  bytes_held_ = 0;
}

WaitWatcher::Steady::duration WaitWatcher::look_at_threads(Steady::duration interval,
                                                           const std::stop_token& stop) {
  const Timestamp cpu_time = time_on(CLOCK_THREAD_CPUTIME_ID);
  std::array<char, kUsualStackCopy> buffer;
  u64 turns = 0;
  for (auto reader = readers_.begin(); reader != readers_.end() && !stop.stop_requested();) {
    WaitStep step = reader->second.look(clock_, buffer);
    if (readers_.size() > kMostThreadsWithOpenFiles) reader->second.close_files();
    if (step.look) turns += reader->second.recent_turns();
    const std::scoped_lock lock(mutex_);
    was_denied_ = was_denied_ || reader->second.was_denied();
    if (step.look) step.look->interval_nanos = std::chrono::nanoseconds(interval).count();
    bytes_held_ +=
        sizeof step + (step.look && step.look->stack ? step.look->stack->bytes.size() : 0);
    reader = step.look ? std::next(reader) : readers_.erase(reader);
    steps_.push_back(std::move(step));
  }
  const std::scoped_lock lock(mutex_);
  const Steady::time_point time = Steady::now();
  turns_allowed_.spend(
      scaled(turns), std::chrono::duration<double>(time - std::exchange(turns_at_, time)).count());
  return std::max<Steady::duration>(
      kShortestLookInterval,
      std::chrono::nanoseconds(kRestPerLook * (time_on(CLOCK_THREAD_CPUTIME_ID) - cpu_time)));
}

void WaitWatcher::work(const std::stop_token& stop) {
  // A look that waits for a busy CPU would come just when the target goes to sleep.
  const ShortTimeSlice prompt;
  const bool always_looks = !plan_.scheduler || !in_first_namespace_;
  Steady::duration interval = kShortestLookInterval;
  Steady::time_point next_look;
  std::vector<pollfd> watched;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    drain_wakes();
    keep_pace(Steady::now());
    const bool keeps_looking = observing_ && (always_looks || paused_at_ || !takes_stacks_);
    const bool is_due = wants_looks_ || keeps_looking;
    if (is_due && Steady::now() >= next_look) {
      for (const Task thread : std::exchange(newborn_, {})) {
        if (thread.pid != Pid{::getpid()}) readers_.insert_or_assign(thread, SleeperReader(thread));
      }
      wants_looks_ = false;
      const bool has_room = bytes_held_ < kMostHeldStackBytes;
      lock.unlock();
      if (has_room) interval = look_at_threads(interval, stop);
      next_look = Steady::now() + interval;
      continue;
    }
    Steady::time_point deadline = is_due ? next_look : Steady::now() + 1h;
    if (repeat_at_) deadline = std::min(deadline, *repeat_at_);

    watched.assign({{bell_.fd(), POLLIN, 0}});
    wake_rings_.add_to(watched);
    lock.unlock();
    const i64 nanos = std::max<i64>(0, std::chrono::nanoseconds(deadline - Steady::now()).count());
    const timespec timeout{nanos / i64{kNanosPerSecond}, nanos % i64{kNanosPerSecond}};
    if (::ppoll(watched.data(), watched.size(), &timeout, nullptr) <= 0) continue;
    std::ignore = bell_.answer();
    lock.lock();
    std::span<const pollfd> results = std::span(watched).subspan(1);
    wake_rings_.note_poll_results(results);
  }
}

std::string WaitWatcher::note() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> notes;
  if (!plan_.scheduler && plan_.wall)
    notes.push_back(
        formatted("Waits that may include a wait for a CPU are marked {}, and short ones are "
                  "sampled, since {}",
                  mark_name(Mark::sleeping_or_runnable), plan_.obstacle));
  if (was_denied_)
    notes.emplace_back(
        "Some waits have no stacks, since this user may not read those processes' memory. Start "
        "the program under reperf, or run as root.");
  if (paused_for_ > Steady::duration{})
    notes.push_back(
        formatted("For {:.1f} s threads switched too often to follow each wait cheaply, so waits "
                  "were sampled. The totals are right.",
                  std::chrono::duration<double>(paused_for_).count()));
  return join(notes, "\n");
}

}  // namespace reperf
