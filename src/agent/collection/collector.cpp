#include "agent/collection/collector.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <future>

#include "agent/collection/interval_clock.h"
#include "agent/collection/observation.h"
#include "agent/collection/reopening_watch.h"
#include "agent/collection/vm_count_sums.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/start_thread.h"
#include "kernel/machine/permissions.h"

namespace reperf {
namespace {

/// It is prime, so that it keeps step with no timer.
constexpr u64 kAgentFrequency = 19;
/// A round that comes early ends no slice.
constexpr Milliseconds kShortestSlice{900};
constexpr std::chrono::seconds kRetryOfReopening{30};

/// Stack copies wait in memory for their round, so a large machine has shorter ones.
Milliseconds round_length(size_t cpus) {
  constexpr Milliseconds kOfAllCpus{16'000};
  return std::clamp(kOfAllCpus / static_cast<i64>(cpus), Milliseconds(100), Milliseconds(1000));
}

std::shared_ptr<CaptureOptions> with_agents_events(CaptureOptions capture) {
  for (EventSpec& event : capture.events) {
    if (event.attr.is_clock()) event.attr.set(AttrFlag::exclude_idle);
    // A vCPU's time in its guest is the host's too.
    if (!event.guests_chosen) event.attr.set(AttrFlag::exclude_guest, false);
  }
  return std::make_shared<CaptureOptions>(std::move(capture));
}

/// Events need a thread to be opened on, and a user may have none just now. So one of ours stands
/// in, which ends before they are switched on.
std::unique_ptr<Observation> open_observation(const std::shared_ptr<CaptureOptions>& capture,
                                              const EventSources& sources,
                                              RunEnvironment& environment,
                                              const Observation* predecessor) {
  std::promise<Tid> stand_in_id;
  std::jthread stand_in;
  std::promise<void> opened;
  // Without the privilege, it would hide that the user's threads are out of reach.
  if (capture->target.user && Permissions::current().privileged) {
    stand_in = start_thread([&stand_in_id, end = opened.get_future()] {
      stand_in_id.set_value(Tid{::gettid()});
      end.wait();
    });
    capture->target.tids = {stand_in_id.get_future().get()};
  }
  return std::make_unique<Observation>(capture, sources, environment, predecessor);
}

}  // namespace

SamplingOptions agent_sampling(SamplingOptions chosen) {
  if (!chosen.period) chosen.frequency = chosen.frequency.value_or(kAgentFrequency);
  if (samples_can_tell_cgroups()) chosen.extra_fields |= PERF_SAMPLE_CGROUP;
  chosen.tracking = Tracking::prompt_threads;
  return chosen;
}

class Collector::State {
 public:
  State(CollectorOptions options, const EventSources& sources, RunEnvironment& environment)
      : first_capture_(with_agents_events(std::move(options.capture))),
        length_(options.interval),
        host_(std::move(options.host)),
        labels_(std::move(options.labels)),
        sources_(sources),
        environment_(environment),
        watch_(*first_capture_),
        observation_(open_observation(first_capture_, sources, environment, nullptr)),
        vms_([this](Pid pid) { return observation_->processes().contains(pid); },
             [this](const VmCounterInterval& counters) { sinks_.vm_counters(counters); },
             environment.notify) {}

  RunOutcome run(const CollectorSinks& sinks) {
    sinks_ = sinks;
    const Milliseconds round = round_length(Topology().online().size());
    observation_->start();
    start_afresh();
    const std::optional<uid_t> user = first_capture_->target.user;
    const bool awaits_user = user && current_threads({.user = user}).empty();
    sinks_.started();
    // Otherwise it would be said only at an end that may never come.
    if (const std::string note = observation_->call_graph_note();
        !note.empty() && first_capture_->target.command.empty())
      environment_.notify(note);
    if (awaits_user)
      environment_.notify(
          "That user has no process now, so the profiles are empty until one starts.");
    while (observation_->follow_until(std::min(interval_due_, Clock::now() + round))) {
      const Clock::time_point now = Clock::now();
      const bool ends_interval = now >= interval_due_;
      const bool ends_slice = ends_interval || (now >= slice_due_ && sinks_.wants_slices());
      if (ends_slice) observation_->catch_up();
      if (observation_->stall()) {
        skip_stall();
        continue;
      }
      if (ends_slice) end_slice(now);
      if (ends_interval) end_interval(now);
      vms_.follow(observation_->history());
      if (now >= next_reopening_ && watch_.is_due(observation_->history(), ends_interval)) reopen();
    }
    const Clock::time_point end = observation_->stall().value_or(Clock::now());
    end_slice(end);
    end_interval(end);
    return observation_->finish();
  }

 private:
  /// What has been counted so far is dropped.
  void start_afresh() {
    vms_.take(observation_->history());
    const Clock::time_point now = Clock::now();
    interval_clock_.restart(now);
    slice_clock_.restart(now);
    interval_due_ = now + length_;
  }

  IntervalProfile dated(Profile profile, IntervalClock& clock, Clock::time_point end) const {
    IntervalProfile interval{.host = host_,
                             .labels = labels_,
                             .cpus = static_cast<u32>(Topology().online().size()),
                             .profile = std::move(profile)};
    clock.end(end, interval);
    return interval;
  }

  void end_slice(Clock::time_point end) {
    IntervalProfile slice = dated(observation_->take(), slice_clock_, end);
    sinks_.slice(slice);
    slice.profile.losses.samples += slices_.profile().losses.samples;
    slice.profile.losses.throttles += slices_.profile().losses.throttles;
    slices_.absorb(std::move(slice.profile));
    slice_due_ = end + kShortestSlice;
  }

  void end_interval(Clock::time_point end) {
    interval_due_ = std::max(interval_due_ + length_, Clock::now() + length_ / 2);
    {
      IntervalProfile interval = dated(std::exchange(slices_, {}).take(), interval_clock_, end);
      // KVM has counted on during a stall.
      if (!observation_->stall()) interval.vm_counts = vms_.take(observation_->history());
      const u64 lost = interval.profile.losses.samples;
      if (lost > 0) watch_.note_lost_records();
      if (!std::exchange(is_losing_, lost > 0) && lost > 0 && !observation_->stall())
        environment_.notify(
            formatted("Lost {}, since samples or new processes came faster than the agent could "
                      "run. If that goes on, use a lower -F or give it more CPU.",
                      counted(lost, "record")));
      // Loading tables leaves much free memory behind, which DuckDB's allocator cannot use.
      ::malloc_trim(0);
      sinks_.interval(interval);
    }
    // The profile and its encodings have left free memory behind too.
    ::malloc_trim(0);
  }

  void end_at_stall() {
    environment_.notify("The agent was stopped or the machine suspended, so that time is a gap.");
    const Clock::time_point end = observation_->stall().value();
    end_slice(end);
    end_interval(end);
  }

  void skip_stall() {
    observation_->catch_up();
    end_at_stall();
    // Records of tasks may have been lost too. But a machine that stalls again has no time to
    // spare.
    if (auto next = Clock::now() >= next_reopening_ ? start_successor() : nullptr) {
      observation_ = std::move(next);
      next_reopening_ = Clock::now() + kRetryOfReopening;
    } else {
      observation_->resume();
    }
    start_afresh();
  }

  void reopen() {
    auto next = start_successor();
    if (!next) return;
    const Clock::time_point now = Clock::now();
    observation_->hand_over_to(*next);
    const bool has_stalled = observation_->stall().has_value();
    has_stalled ? end_at_stall() : end_slice(now);
    observation_ = std::move(next);
    if (has_stalled) start_afresh();
  }

  /// Null if that fails.
  std::unique_ptr<Observation> start_successor() {
    try {
      auto capture = std::make_shared<CaptureOptions>(*first_capture_);
      capture->target = observation_->processes().present_target();
      // Once is enough to hear of each fallback.
      capture->sampler.notify = capture->sampler.opening.warn = [](std::string_view) {};
      capture->sampler.opening.explain = {};
      ReopeningWatch watch(*capture);
      auto next = open_observation(capture, sources_, environment_, observation_.get());
      next->start();
      watch_ = std::move(watch);
      failed_to_reopen_ = false;
      return next;
    } catch (const Error& error) {
      next_reopening_ = Clock::now() + kRetryOfReopening;
      if (!std::exchange(failed_to_reopen_, true))
        environment_.notify(formatted("Going on with the old events, since new ones failed: {}. {}",
                                      error.what(), error.fix()));
      return nullptr;
    }
  }

  std::shared_ptr<CaptureOptions> first_capture_;
  Milliseconds length_;
  std::string host_;
  UserLabels labels_;
  const EventSources& sources_;
  RunEnvironment& environment_;
  ReopeningWatch watch_;
  std::unique_ptr<Observation> observation_;
  VmCountSums vms_;
  CollectorSinks sinks_;
  IntervalClock interval_clock_;
  IntervalClock slice_clock_;
  /// The sum of the present interval's slices.
  StackTable slices_;
  Clock::time_point interval_due_;
  Clock::time_point slice_due_;
  Clock::time_point next_reopening_;
  bool failed_to_reopen_ = false;
  bool is_losing_ = false;
};

Collector::Collector(CollectorOptions options, const EventSources& sources,
                     RunEnvironment& environment) {
  // Each binary that is mapped takes a descriptor.
  raise_descriptor_limit(0);
  state_ = std::make_unique<State>(std::move(options), sources, environment);
  // Huge pages would add a fifth to the heap. The command has been forked, so it keeps them.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

Collector::~Collector() = default;

RunOutcome Collector::run(const CollectorSinks& sinks) { return state_->run(sinks); }

}  // namespace reperf
