#include "live/live_feed.h"

#include <limits>
#include <numeric>
#include "format/files/round_source.h"

namespace reperf {
namespace {

/// Some megabytes of history, and seldom enough that loading the symbols again costs little.
constexpr u64 kTaskRecordsPerPart = 50'000;

}  // namespace

LiveFeed::LiveFeed(const CaptureOptions& options, const EventSources& sources,
                   RunEnvironment& environment)
    : options_(options),
      schedule_(environment.schedule),
      run_(options.target, environment),
      sampler_(plan_sampling(options.events, options.sampling, options.target, schedule_,
                             Topology(), environment.notify),
               options.target, run_.command_pid(), options.sampler),
      features_(sampler_.describe(sources, options.provenance)),
      tasks_(sampler_.events()) {}

std::optional<Recording> LiveFeed::next_part(const LiveHooks& hooks) {
  if (phase_ == Phase::ended) return std::nullopt;
  Recording recording{.name = "the running system",
                      .features = features_,
                      .modified = {std::numeric_limits<time_t>::max(), 0}};
  for (const RecordedEvent& event : sampler_.events()) recording.events.add(event);
  recording.source = std::make_unique<RoundSource>(
      [this, &hooks](std::string& records) { return supply(hooks, records); });
  return recording;
}

bool LiveFeed::supply(const LiveHooks& hooks, std::string& records) {
  switch (phase_) {
    case Phase::ended: return false;
    case Phase::unstarted: start(); [[fallthrough]];
    case Phase::resuming:
      if (hooks.interval && !next_tick_) next_tick_ = Clock::now() + *hooks.interval;
      phase_ = Phase::running;
      records = tasks_.replay();
      return true;
    case Phase::settling:
      // A record is analysed only once a further round has shown that none comes before it.
      phase_ = Phase::due;
      sampler_.drain(records);
      break;
    case Phase::due:
      phase_ = Phase::running;
      hooks.tick();
      [[fallthrough]];
    case Phase::running:
      if (task_records_ > kTaskRecordsPerPart) {
        task_records_ = 0;
        phase_ = Phase::resuming;
        return false;
      }
      if (!wait(hooks)) {
        stop(records);
        return true;
      }
      sampler_.drain(records);
  }
  take_note(records);
  return true;
}

void LiveFeed::start() {
  take_note(sampler_.start_tracking());
  task_records_ = 0;
  if (!schedule_.starts_late()) sampler_.start();
  run_.start(
      [this](bool enabled, std::string_view name) { return sampler_.set_enabled(enabled, name); });
  phase_ = Phase::resuming;
}

bool LiveFeed::wait(const LiveHooks& hooks) {
  std::vector<pollfd> watched;
  sampler_.task_rings().add_to(watched);
  sampler_.rings().add_to(watched);
  watched.push_back({hooks.input_fd, POLLIN, 0});
  const bool going = run_.wait(watched, next_tick_);
  std::span<const pollfd> results = watched;
  sampler_.task_rings().note_poll_results(results);
  sampler_.rings().note_poll_results(results);
  if (next_tick_ && hooks.interval && Clock::now() >= *next_tick_) {
    next_tick_ = std::max(*next_tick_ + *hooks.interval, Clock::now() + *hooks.interval / 2);
    phase_ = Phase::settling;
  }
  const bool input_closed = (watched.back().revents & (POLLHUP | POLLERR)) != 0;
  if (!going || input_closed || (hooks.take_input && !hooks.take_input())) return false;
  return !options_.target.command.empty() || !sampler_.rings().exhausted();
}

void LiveFeed::stop(std::string& records) {
  phase_ = Phase::ended;
  sampler_.stop();
  sampler_.drain(records);
  take_note(records);
  const std::vector<u64> losses = sampler_.read_losses();
  const u64 total = std::accumulate(losses.begin(), losses.end(), u64{0});
  if (total <= lost_) return;
  // A ring reports a loss only with its next record, and none will come.
  ByteWriter out;
  encode_lost(out, EventId{}, total - lost_,
              std::string(sampler_.events().front().layout.trailer_size(), '\0'));
  records.append(out.bytes());
  lost_ = total;
}

void LiveFeed::take_note(Bytes records) {
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::sample) [[likely]] {
      return;
    }
    if (record.type == RecordType::lost) lost_ += decode_lost_count(record);
    tasks_.add(record);
    ++task_records_;
  });
  tasks_.end_round();
}

}  // namespace reperf
