#include "capture/recording/recorder.h"

#include <numeric>
#include "base/strings/formatted.h"
#include "capture/draining/drain_threads.h"
#include "capture/draining/native_records.h"
#include "capture/recording/kcore_copy.h"
#include "capture/recording/switch_trigger.h"
#include "capture/recording/writing_thread.h"
#include "capture/run/command_text.h"
#include "capture/sampling/existing_state.h"
#include "capture/unwinding/chain_unwinder.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/time_slice.h"

namespace reperf {
namespace {

SamplerOptions for_recorder(SamplerOptions options) {
  options.has_prompt_reader = true;
  return options;
}

/// The events of a recording, open but not yet on.
struct OpenedEvents {
  OpenedEvents(SamplingPlan plan, const RecordOptions& options, Pid command)
      : trigger(options.switch_events.empty() ? nullptr
                                              : std::make_unique<SwitchTrigger>(
                                                    options.switch_events, options.target, command,
                                                    options.sampler.opening, options.sampler.jobs)),
        sampler(std::move(plan), options.target, command, for_recorder(options.sampler)) {}

  /// Null if there is none. Its rings come first, since the sampler's may take all the memory that
  /// can be locked.
  std::unique_ptr<SwitchTrigger> trigger;
  Sampler sampler;
};

/// A target that has given no record for this long counts as idle.
constexpr std::chrono::seconds kIdleAfter{1};
/// Records that are drained ahead of a round's end wait until there are this many bytes.
constexpr size_t kGatheredRoundSize = kMiB;

/// Whether a ring that wakes the recorder is only drained, and does not end the round. A round
/// costs a wake-up of the writer and four writes, and the page cache takes large writes more
/// cheaply.
bool gathers_rounds(const RecordOptions& options, const Sampler& sampler) {
  if (options.sampler.unbuffered) return false;
  // Most of such a ring is empty room, so it fills long before a round is worth its cost.
  if (sampler.carries_copies()) return true;
  // These settings rely on a write at each wake-up.
  const bool wants_small_rounds = options.flush_interval == Milliseconds(0) ||
                                  options.output.switch_size || options.output.most_bytes ||
                                  sampler.ring_size() < kDefaultRingSize ||
                                  options.queue_capacity < 8 * kGatheredRoundSize;
  return !wants_small_rounds && !options.sampling.overwrite &&
         !uses_aux_area(sampler.events().front().attr);
}

/// Moves records from the rings to the writer.
class Recorder {
 public:
  Recorder(const RecordOptions& options, Sampler& sampler, NameCollector& names,
           OutputSeries& output, SwitchTrigger* trigger)
      : options_(options),
        sampler_(sampler),
        names_(names),
        output_(output),
        trigger_(trigger),
        queue_(sampler.events(), options.queue_capacity),
        writer_(queue_, output, sampler, bell_),
        has_task_rings_(!sampler.task_rings().exhausted()),
        look_at_(has_task_rings_ || options.sampling.overwrite ? Clock::time_point::max()
                                                               : Clock::now()) {
    if (twins_ != nullptr && !polls_twins_) twins_->drain_in_background();
    const bool needs_threads =
        sampler.carries_copies() && sampler.rings().cpus().size() > kCpusPerCopyingThread;
    if (!options.drain_group && !needs_threads) return;
    threads_.emplace(
        sampler.rings().split(options.drain_group ? options.drain_group : copying_group_of), queue_,
        [this](Batch batch) {
          if (!has_task_rings_) batch.records += names_.notice(batch.records);
          queue_.push(std::move(batch));
        },
        bell_, options.drains_near_rings);
  }

  void follow(Run& run) {
    const ShortTimeSlice prompt;
    const auto after = [](auto interval) {
      return interval.count() > 0 ? Clock::now() + interval : Clock::time_point::max();
    };
    const std::chrono::seconds switch_time =
        options_.output.switch_time.value_or(std::chrono::seconds(0));
    Clock::time_point flush_at = after(options_.flush_interval);
    Clock::time_point switch_at = after(switch_time);
    bool round_due = false;
    while (wait(run, std::min({flush_at, switch_at, look_at_}), round_due)) {
      const bool dump = std::exchange(triggered_, false) || run.take_dump_request();
      const bool timed_switch = Clock::now() >= switch_at;
      if (timed_switch) switch_at = after(switch_time);
      const bool is_forced = round_due || dump || timed_switch;
      if (!is_forced && Clock::now() < flush_at) continue;
      flush_at = after(options_.flush_interval);
      if (!is_forced && !is_worth_flushing()) continue;
      ++wakeups_;
      const bool ends_file = timed_switch || (dump && options_.output.switch_on_signal);
      if (ends_file) describe_living_tasks();
      end_round(dump || timed_switch, ends_file);
    }
  }

  RecordSummary finish() {
    // Writing causes events of its own, so with the events on, draining might never end.
    sampler_.stop();
    describe_living_tasks();
    end_round(true, false);
    if (std::string counts = sampler_.read_thread_counts(); !counts.empty())
      queue_.push({.records = std::move(counts), .ends_round = true});
    RecordSummary summary{.wakeups = wakeups_ + 1 + (threads_ ? threads_->wakeups() : 0),
                          .ring_size = sampler_.ring_size()};
    std::vector<u64> losses = sampler_.read_losses(threads_ && threads_->may_have_dropped());
    threads_.reset();
    writer_.finish();
    const std::vector<u64> dropped = queue_.dropped();
    std::transform(losses.begin(), losses.end(), dropped.begin(), losses.begin(), std::plus());
    summary.dropped_by_writer = std::accumulate(dropped.begin(), dropped.end(), u64{0});
    summary.reached_size_limit = !writer_.wants_more();
    summary.guest_problems = names_.finish_guests();
    summary.written = output_.finish(losses);
    for (const RecordedEvent& event : sampler_.events())
      summary.samples_by_event[event.name] += summary.written.samples[raw(event.index)];
    return summary;
  }

 private:
  /// Returns whether to go on.
  bool wait(Run& run, Clock::time_point deadline, bool& round_due) {
    watched_.clear();
    sampler_.add_rings_to(watched_);
    sampler_.task_rings().add_to(watched_);
    if (polls_twins_) twins_->rings().add_to(watched_);
    if (trigger_ != nullptr) trigger_->add_to(watched_);
    watched_.push_back({bell_.fd(), POLLIN, 0});
    const bool going = run.wait(
        watched_, deadline != Clock::time_point::max() ? std::optional(deadline) : std::nullopt);
    std::span<const pollfd> results = watched_;
    round_due = sampler_.rings().note_poll_results(results);
    if (sampler_.task_rings().note_poll_results(results)) drain_tasks();
    if (polls_twins_ && twins_->rings().note_poll_results(results))
      twins_->drain_into(early_copies_);
    if (trigger_ != nullptr && trigger_->note_poll_results(results)) triggered_ = true;
    if (gathers_rounds_ && std::exchange(round_due, false)) drain_early();
    if (Clock::now() >= look_at_) look_for_mappings();
    round_due = (results[0].revents != 0 && bell_.answer()) || round_due ||
                early_records_.size() + early_copies_.size() > kGatheredRoundSize;
    const bool all_ended = threads_ ? threads_->exhausted() : sampler_.rings().exhausted();
    return going && writer_.wants_more() && (!all_ended || !options_.target.command.empty());
  }

  bool is_worth_flushing() {
    if (options_.least_flush == 0 || options_.sampling.overwrite) return true;
    drain_early();
    return early_records_.size() + (threads_ ? threads_->bytes_in_round() : 0) >=
           options_.least_flush;
  }

  void describe_living_tasks() {
    if (!options_.describes_tasks_at_end) return;
    const std::string tasks = sampler_.describe_living_tasks();
    early_records_ += tasks + names_.notice(tasks);
  }

  void drain_tasks() {
    const size_t before = early_records_.size();
    sampler_.task_rings().drain_into(early_records_);
    early_records_ += names_.notice(Bytes(early_records_).subspan(before));
  }

  void drain_early() {
    const size_t before = early_records_.size();
    sampler_.rings().drain_into(early_records_);
    if (!has_task_rings_) early_records_ += names_.notice(Bytes(early_records_).subspan(before));
  }

  /// Without task rings, mappings lie among the samples, and nothing wakes us for them while their
  /// files are still there. Task rings would double the cost of attaching to thousands of threads,
  /// and a low watermark would interrupt a busy target all the time. So we look at short intervals.
  void look_for_mappings() {
    constexpr Milliseconds kWhileBusy{10};
    constexpr Milliseconds kWhileIdle{50};

    /// Polling a ring takes about a hundredth of this.
    constexpr std::chrono::microseconds kPerRing{20};
    const size_t before = early_records_.size();
    drain_early();
    const bool others_drained = threads_ && threads_->drain_all();
    delivered_early_ = delivered_early_ || others_drained;
    const Clock::time_point now = Clock::now();
    if (others_drained || early_records_.size() > before) busy_until_ = now + kIdleAfter;
    look_at_ = now + std::max<Clock::duration>(now < busy_until_ ? kWhileBusy : kWhileIdle,
                                               kPerRing * std::ssize(watched_));
  }

  /// Overwritten rings are drained only for a dump.
  void end_round(bool dump, bool ends_file) {
    const Timestamp start = sampler_.round_time();
    // Mappings go first, so that a file that ends anywhere has them for its samples.
    drain_tasks();
    Batch batch{std::exchange(early_records_, queue_.spare()), {}, true, ends_file, {}, start};
    const size_t noticed = batch.records.size();
    if (dump || !options_.sampling.overwrite) {
      sampler_.rings().drain_into(batch.records);
      sampler_.rings().drain_aux_into(batch.aux);
    }
    if (!has_task_rings_) batch.records += names_.notice(Bytes(batch.records).subspan(noticed));
    const bool others_drained = threads_ && threads_->drain_all();
    const bool others_delivered = std::exchange(delivered_early_, false) || others_drained;
    if (sampler_.unwinds()) complete_for_unwinding(batch);
    if (batch.records.empty() && batch.aux.empty() && !others_delivered && !ends_file &&
        !names_.wants_round() && sampler_.waits() == nullptr)
      return queue_.recycle(std::move(batch.records));
    names_.note_round_drained();
    queue_.push(std::move(batch));
  }

  /// The round's samples are unwound at once, so it needs the mappings and copies of the latest.
  void complete_for_unwinding(Batch& batch) {
    drain_tasks();
    batch.records.append(early_records_);
    early_records_.clear();
    if (twins_ == nullptr) return;
    twins_->drain_into(early_copies_);
    batch.copies = std::exchange(early_copies_, {});
  }

  const RecordOptions& options_;
  Sampler& sampler_;
  NameCollector& names_;
  OutputSeries& output_;
  /// Null if there is none.
  SwitchTrigger* trigger_;
  bool triggered_ = false;
  Doorbell bell_;
  BatchQueue queue_;
  WritingThread writer_;
  bool has_task_rings_;
  Clock::time_point look_at_;
  Clock::time_point busy_until_ = Clock::now() + kIdleAfter;
  std::vector<pollfd> watched_;
  /// Drained ahead of the round's end.
  std::string early_records_;
  std::string early_copies_;
  TwinEvents* twins_ = sampler_.twins();
  /// Twins that never pause fill their rings too fast for this thread.
  bool polls_twins_ = twins_ != nullptr && options_.sampler.rations_copies;
  bool gathers_rounds_ = gathers_rounds(options_, sampler_);
  bool delivered_early_ = false;
  u64 wakeups_ = 0;
  std::optional<DrainThreads> threads_;
};

}  // namespace

void try_recording(const RecordOptions& options, RunEnvironment& environment) {
  const std::string& path = options.output.path;
  if (options.with_kcore) {
    KcoreDirectory::check(path);
  } else {
    const OutputDirectory directory(path, false);
    environment.reserve_for_recording(path);
    // Opening a FIFO would wait for its reader, and closing it would end that.
    if (struct stat status{}; ::stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode))
      const OutputFile unpublished(path);
  }
  SamplingPlan plan = plan_sampling(options.events, options.sampling, options.target,
                                    environment.schedule, Topology(), environment.notify);
  const Run run(options.target, environment);
  const OpenedEvents opened(std::move(plan), options, run.command_pid());
  if (!options.target.command.empty()) check_program(options.target.command[0]);
}

RecordSummary record(const RecordOptions& options, const EventSources& sources,
                     RunEnvironment& environment) {
  const Target& target = options.target;
  const Schedule& schedule = environment.schedule;
  std::optional<KcoreDirectory> kcore;
  if (options.with_kcore) kcore.emplace(options.output.path);
  const std::string path = kcore ? kcore->data_path() : options.output.path;
  const OutputDirectory directory(path, options.output.switches() || options.output.timestamped);
  SamplingPlan plan = plan_sampling(options.events, options.sampling, target, schedule, Topology(),
                                    environment.notify);
  environment.reserve_for_recording(path);
  Run run(target, environment);
  auto file = std::make_unique<OutputFile>(path);

  OpenedEvents opened(std::move(plan), options, run.command_pid());
  Sampler& sampler = opened.sampler;
  const EventList& events = sampler.events();

  Recording capture = sampler.describe(sources, options.provenance);
  Features& features = capture.features;
  ByteWriter guests;
  describe_guests(guests, features, options.guests, blank_trailer(events));
  if (!options.keep.build_ids) {
    features.build_ids.clear();
    features.present.reset(raw(Feature::build_id));
  }
  NameCollector names(events, options.keep, options);
  if (!sampler.call_graph_note().empty()) environment.notify(sampler.call_graph_note());
  std::optional<ChainUnwinder> unwinder;
  if (sampler.unwinds()) {
    // Each binary's unwind table holds a descriptor.
    raise_descriptor_limit(0);
    unwinder.emplace(sampler, capture, options.sampler.jobs);
    names.watch_identities([&](Bytes records) { unwinder->observe(records); });
  }
  OutputSeries output(options.output, directory, std::move(file), capture, names,
                      unwinder ? &*unwinder : nullptr, options.announce_file);
  std::string existing = sampler.start_tracking();
  existing += names.notice(existing);
  output.start(existing + guests.bytes());
  if (!schedule.starts_late()) sampler.start();
  run.start(
      [&](bool enabled, std::string_view name) { return sampler.set_enabled(enabled, name); });
  output.publish();
  if (kcore) kcore->publish();

  RecordSummary summary;
  try {
    Recorder recorder(options, sampler, names, output, opened.trigger.get());
    const Clock::time_point start = Clock::now();
    recorder.follow(run);
    const Clock::duration elapsed = Clock::now() - start;
    summary = recorder.finish();
    summary.elapsed = elapsed;
  } catch (const Error& error) {
    sampler.stop();
    output.salvage();
    throw Error(error.what(),
                formatted("{} The recording has stopped; what it wrote can be read.", error.fix()));
  }
  if (const std::string note = unwinder ? unwinder->note() : ""; !note.empty())
    environment.notify(note);
  for (const std::string& problem : summary.guest_problems) environment.notify(problem);
  summary.cache_trouble = names.finish();
  summary.outcome = run.finish();
  return summary;
}

}  // namespace reperf
