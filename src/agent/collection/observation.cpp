#include "agent/collection/observation.h"

#include "agent/labels/outgoing_profile.h"
#include "base/clock_reading.h"

namespace reperf {

Observation::Observation(std::shared_ptr<const CaptureOptions> capture, const EventSources& sources,
                         RunEnvironment& environment, const Observation* predecessor)
    : capture_(std::move(capture)),
      loop_(*capture_, sources, environment,
            {std::make_shared<const Attachments>(std::bind_front(&HeldFiles::open, &files_)),
             predecessor != nullptr ? &predecessor->loop_ : nullptr,
             capture_->target.user.has_value()}),
      feed_(loop_.sampler(), files_),
      processes_(*capture_, loop_.command_pid()),
      session_(loop_.open(), {}),
      profile_options_(agent_profile_options(owners_)),
      profiler_(session_, profile_options_),
      view_{.consume = [this] { profiler_.consume(); }, .input_fd = feed_.bell().fd()} {
  loop_.leave_tasks_to(std::bind_front(&Observation::complete_round, this));
}

void Observation::start() {
  loop_.start();
  // A stall before the start is no gap, since no interval had begun.
  stall_.reset();
  profile_options_.filter.times.clear();
}

void Observation::complete_round(std::string& records) {
  feed_.complete(records);
  owners_.observe(records, loop_.sampler().events());
  processes_.observe(records);
  if (const auto stall = feed_.take_stall(); stall && !stall_) {
    stall_ = Clock::time_point(std::chrono::nanoseconds(raw(*stall)));
    leave_out_after(*stall);
  }
}

void Observation::leave_out_after(Timestamp time) {
  std::vector<TimeRange>& times = profile_options_.filter.times;
  times.resize(1);
  times[0].last = std::min(times[0].last, time);
}

void Observation::hand_over_to(Observation& successor) {
  const Timestamp now = time_on(CLOCK_MONOTONIC);
  leave_out_after(now);
  successor.profile_options_.filter.times = {{.first = now + 1}};
  loop_.stop(session_, view_);
}

void Observation::resume() {
  stall_.reset();
  profile_options_.filter.times = {{.first = time_on(CLOCK_MONOTONIC)}};
  brief_threads_.skip_to_now(loop_.sampler());
}

bool Observation::follow_until(Clock::time_point deadline) {
  loop_.wake_at(deadline);
  const bool goes_on = loop_.run_until_input(session_, view_);
  std::ignore = feed_.bell().answer();
  files_.release_unused(session_.binaries());
  return goes_on;
}

Profile Observation::take() {
  Profile profile = profiler_.take();
  make_outgoing(profile, owners_);
  const u64 exits = feed_.take_exits();
  if (!capture_->target.is_cpu_wide() && !stall_)
    brief_threads_.add_to(profile, loop_.sampler(), exits);
  owners_.end_interval();
  processes_.forget_ended();
  const Losses earlier = std::exchange(losses_, profile.losses);
  profile.losses = {losses_.samples - earlier.samples, losses_.throttles - earlier.throttles};
  return profile;
}

}  // namespace reperf
