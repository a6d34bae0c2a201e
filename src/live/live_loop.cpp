#include "live/live_loop.h"

#include <cassert>

#include "capture/draining/native_records.h"
#include "capture/sampling/sampling_plan.h"
#include "format/records/task_records.h"

namespace reperf {
namespace {

Recording with_files(Recording recording, const LastingRun& lasting) {
  recording.attachments = lasting.files;
  return recording;
}

}  // namespace

LiveLoop::LiveLoop(const CaptureOptions& options, const EventSources& sources,
                   RunEnvironment& environment, const LastingRun& lasting)
    : schedule_(environment.schedule),
      notify_(environment.notify),
      ends_with_tasks_(options.target.command.empty() && !lasting.outlasts_tasks),
      run_(lasting.predecessor != nullptr ? lasting.predecessor->run_
                                          : std::make_shared<Run>(options.target, environment)),
      sampler_(plan_sampling(options.events, options.sampling, options.target, schedule_,
                             Topology(), environment.notify),
               options.target, run_->command_pid(), options.sampler),
      recording_(with_files(sampler_.describe(sources, options.provenance), lasting)),
      rings_(sampler_, recording_, options.sampler.jobs),
      name_feed_(sampler_.events(), environment.runtimes, options) {
  recording_.source =
      std::make_unique<RoundSource>([this](std::string& records) { return supply(records); });
}

Recording LiveLoop::open() {
  assert(recording_.source != nullptr);
  return std::move(recording_);
}

void LiveLoop::start() {
  if (existing_tasks_) return;
  existing_tasks_ = rings_.start_tracking();
  if (!schedule_.starts_late()) sampler_.start();
  run_->start(
      [this](bool enabled, std::string_view name) { return sampler_.set_enabled(enabled, name); });
}

void LiveLoop::run(Session& session, const LiveView& view) {
  session_ = &session;
  view_ = &view;
  start();
  if (view.interval) next_tick_ = Clock::now() + *view.interval;
  // The source pauses only in `Step::pause`. Any other return means that the records have ended.
  for (view.consume(); next_ == Step::pause; view.consume()) {
    const bool ticks = std::exchange(tick_due_, false);
    if (ticks && view.tick) view.tick();
    if (ticks || !view.interval) session.forget_if_due();
    next_ = !view.take_input || view.take_input() ? Step::round : Step::last_round;
  }
  session_ = nullptr;
  view_ = nullptr;
}

bool LiveLoop::run_until_input(Session& session, const LiveView& view) {
  start();
  if (next_ == Step::pause) session.forget_if_due();
  consume_from(next_ == Step::pause ? Step::round : next_, session, view);
  return next_ == Step::pause;
}

void LiveLoop::catch_up(Session& session, const LiveView& view) {
  assert(next_ == Step::pause);
  consume_from(Step::round_without_waiting, session, view);
}

void LiveLoop::stop(Session& session, const LiveView& view) {
  assert(next_ == Step::pause);
  consume_from(Step::last_round, session, view);
}

void LiveLoop::consume_from(Step step, Session& session, const LiveView& view) {
  next_ = step;
  session_ = &session;
  view_ = &view;
  view.consume();
  session_ = nullptr;
  view_ = nullptr;
}

RunOutcome LiveLoop::finish() {
  if (const std::string note = call_graph_note(); !note.empty()) notify_(note);
  for (const std::string& problem : guest_problems_) notify_(problem);
  return run_->finish();
}

LiveLoop::Supply LiveLoop::supply(std::string& records) {
  assert(view_ != nullptr && "only the loop may have the session read");
  switch (next_) {
    case Step::existing_tasks:
      records = std::move(existing_tasks_.value());
      next_ = Step::round;
      break;
    case Step::round:
      next_ = wait();
      rings_.drain(records, tick_due_);
      break;
    case Step::round_without_waiting:
      rings_.drain(records, true);
      next_ = Step::settling_round;
      break;
    case Step::settling_round:
      // A record is delivered only once a further round has shown that none comes before it.
      rings_.drain(records);
      next_ = Step::pause;
      break;
    case Step::pause: return Supply::pause;
    case Step::last_round:
      sampler_.stop();
      rings_.drain(records);
      next_ = Step::last_losses;
      break;
    case Step::last_losses:
      append_unreported_losses(records);
      guest_problems_ = name_feed_.finish_guests();
      next_ = Step::end;
      break;
    case Step::end: return Supply::end;
  }
  name_feed_.amend(records);
  return Supply::round;
}

LiveLoop::Step LiveLoop::wait() {
  watched_.clear();
  rings_.add_to(watched_);
  watched_.push_back({view_->input_fd, POLLIN, 0});
  const bool going = run_->wait(watched_, next_tick_);

  std::span<const pollfd> results = watched_;
  const bool has_records = rings_.note_poll_results(results);
  const int input = watched_.back().revents;
  const bool target_ended = ends_with_tasks_ && rings_.exhausted();
  if (!going || target_ended || (input & (POLLHUP | POLLERR)) != 0) {
    // Analysing causes events of its own, which must not follow the end.
    sampler_.stop();
    return Step::last_round;
  }

  if (next_tick_ && view_->interval && Clock::now() >= *next_tick_) {
    next_tick_ = std::max(*next_tick_ + *view_->interval, Clock::now() + *view_->interval / 2);
    tick_due_ = true;
    return Step::settling_round;
  }
  const bool woken_by_signal = !has_records;
  const bool forgets = !view_->interval && session_->history().is_due_to_forget();
  return input != 0 || woken_by_signal || forgets ? Step::pause : Step::round;
}

void LiveLoop::append_unreported_losses(std::string& records) {
  const u64 total = rings_.count_losses();
  const u64 reported = session_->counts().lost_in_buffers;
  if (total <= reported) return;
  // A ring reports a loss only with its next record, and none will come.
  ByteWriter out;
  encode_lost(out, EventId{}, total - reported, blank_trailer(sampler_.events()));
  records.append(out.bytes());
}

}  // namespace reperf
