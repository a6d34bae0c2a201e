#include "analysis/profile/profiler.h"

#include "analysis/keys/block_keys.h"
#include "analysis/profile/core_kinds.h"
#include "analysis/profile/critical_path.h"
#include "analysis/profile/stacks/chain_edits.h"
#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "format/records/samples/data_source.h"
#include "format/records/samples/wall_samples.h"
#include "reading/session/serial_visit.h"

namespace reperf {

namespace {

constexpr u64 kBytesInWorkersTables = 128 * kMiB;

void tally_unnamed_code(const Profile& profile, UnnamedTally& tally) {
  std::vector<u64> by_binary(profile.binaries.size());

  for (const Stack& stack : profile.stacks) {
    const Place& self = profile.place(stack.origin.self);

    if (is_range(self.symbol)) by_binary[raw(self.binary)] += stack.weight.samples;
  }
  for (const ProfileEvent& event : profile.events) tally.add_total(event.total.samples);
  for (size_t id = 0; id < by_binary.size(); ++id) {
    if (by_binary[id] > 0) tally.add(*profile.binaries[id], by_binary[id]);
  }
}

/// A software event has no latency, but its samples may stand for unequal numbers of events.
u64 latency_weight(SampleReader& reader) {
  if (reader.attr().type == PERF_TYPE_SOFTWARE) return reader.head().period;
  return std::max<u64>(1, Latencies(reader.attr(), reader.whole().weight).access);
}

void drop_ignored_callees(Profile& profile, const ProfileOptions& options) {
  if (options.chains.ignores_callees_of) drop_callees(profile, *options.chains.ignores_callees_of);
}

SymbolNeeds needs_of(const ProfileOptions& options, const Recording& recording) {
  if (!options.names) return SymbolNeeds::none;
  if (options.call_chains && !options.chains.raw_chains && recording.events.has_chains())
    return SymbolNeeds::frames;
  return std::max(options.grain, options.keys.grain()) == Grain::binary ||
                 options.chains.raw_addresses
             ? SymbolNeeds::names
             : SymbolNeeds::functions;
}

}  // namespace

Profiler::Profiler(Session& session, const ProfileOptions& options)
    : session_(session), options_(options), workers_(session.jobs()) {
  options.filter.check_against(session.recording());
  options.keys.check_against(session.recording());
  if (!options.chains.ignores_callees_of) return;
  if (!session.recording().events.has_chains())
    throw Error(formatted("'{}' has no call chains", session.recording().name),
                "Leave out --ignore-callees, or take the samples with -g.");
  if (options.chains.branch_history)
    throw Error("a history of branches has no callees to ignore", "Leave out --ignore-callees.");
}

[[gnu::noinline]] void Profiler::add_branches(SampleReader& reader, Worker& own) const {
  const bool by_cycles = options_.keys.has(kBlockKey);
  const EventIndex event = reader.event().index;
  const bool is_wanted = reader.is_wanted();
  bool is_first = true;
  for (size_t index = 0; index < count_branches(reader.whole()); ++index) {
    reader.seek_branch(index);
    if (options_.filter.only_named &&
        !(reader.branch_source().named() && reader.branch_target().named()))
      continue;
    const Weight weight{1, by_cycles ? cycles_of_block(reader) : 1};
    if (weight.period == 0) continue;
    own.totals[raw(event)] += weight;
    if (!is_wanted) continue;
    std::exchange(is_first, false) || by_cycles ? own.builder.add(reader, event, weight)
                                                : own.builder.add_again(reader);
  }
}

[[gnu::noinline]] Profiler::Worker& Profiler::worker_at(unsigned number) {
  if (!workers_[number]) workers_[number] = std::make_unique<Worker>(session_, options_);
  return *workers_[number];
}

[[gnu::flatten]] void Profiler::add(std::span<const TimedRecord> records, SampleReader& reader,
                                    unsigned worker) {
  Worker& own = worker_at(worker);
  LabelReader* const parallelism = options_.keys.has(kParallelismKey)
                                       ? &own.builder.labeler().reader_of(kParallelismKey)
                                       : nullptr;
  own.latencies.resize(session_.recording().events.size());
  own.totals.resize(session_.recording().events.size());
  reader.start_run(options_.naming());
  constexpr ptrdiff_t kLookahead = 3;
  const Weighing weighing = options_.keys.weighing;
  const bool has_chains = options_.call_chains;
  const bool only_named = options_.filter.only_named;
  Weight* const totals = own.totals.data();
  for (const TimedRecord& timed : records) {
    if (has_chains && &records.back() - &timed >= kLookahead)
      reader.prefetch_check((&timed)[kLookahead]);
    if (!reader.seek(timed)) continue;
    if (weighing == Weighing::branches) [[unlikely]] {
      add_branches(reader, own);
      continue;
    }
    if (only_named && !reader.named_self().named()) continue;
    const Weight weight{
        1, weighing == Weighing::periods ? reader.head().period : latency_weight(reader)};
    const EventIndex event = reader.event().index;
    totals[raw(event)] += weight;
    if (parallelism != nullptr) [[unlikely]]
      own.latencies[raw(event)] += latency_of(weight.period, parallelism->read(reader));
    if (reader.is_wanted()) own.builder.add(reader, event, weight);
  }
  own.builder.finish_batch();
  // Each worker may meet every stack, so their own tables must stay small. Until the skim has
  // ended, labels can still change.
  const size_t most = std::clamp(kBytesInWorkersTables / session_.jobs(), 4 * kMiB, 10 * kMiB);
  if (session_.is_skimmed() && own.builder.table().bytes() > most)
    merger().absorb(own.builder.take_part());
}

[[gnu::noinline]] ProfileMerger& Profiler::merger() {
  making_merger_.run([&] { merger_.emplace(session_.jobs()); });
  return merger_.value();
}

void Profiler::consume_in_time_order(SampleReader& reader) {
  std::vector<TimedRecord> samples;
  session_.visit_in_time_order(serial_visit(session_, [&](std::span<const TimedRecord> run) {
    worker_at(0).builder.labeler().follow(run);
    samples.clear();
    for (const TimedRecord& timed : run) {
      if (session_.record(timed).type == RecordType::sample) samples.push_back(timed);
    }
    add(samples, reader, 0);
  }));
}

void Profiler::consume(const std::function<bool()>& should_pause) {
  SampleReaders readers(session_, options_.filter, options_.chains);
  if (options_.keys.needs_time_order()) {
    consume_in_time_order(readers[0]);
  } else {
    session_.visit_samples([&](std::span<const TimedRecord> records,
                               unsigned worker) { add(records, readers[worker], worker); },
                           {needs_of(options_, session_.recording()), should_pause});
  }
  for (const auto& worker : workers_) {
    if (worker) worker->builder.end_visit();
  }
}

void Profiler::merge_tables() {
  parallel_for(workers_.size(), session_.jobs(), [&](size_t worker, unsigned) {
    if (workers_[worker]) merger().absorb(workers_[worker]->builder.take_part());
  });
}

Profile Profiler::take() {
  if (merger_ || std::any_of(workers_.begin() + 1, workers_.end(),
                             [](const auto& own) { return own != nullptr; }))
    merge_tables();
  Profile profile = merger_ ? merger_->take() : worker_at(0).builder.table().take(session_.jobs());
  complete(profile);
  tally_unnamed_code(profile, session_.unnamed_code());
  drop_ignored_callees(profile, options_);
  workers_ = decltype(workers_)(session_.jobs());
  return profile;
}

Profile Profiler::peek() {
  merge_tables();
  Profile profile = merger().copy();
  complete(profile);
  drop_ignored_callees(profile, options_);
  return profile;
}

void Profiler::complete(Profile& profile) const {
  describe_profile(profile, session_, options_);
  if (options_.chains.branch_history) separate_outcomes(profile);
  if (options_.chains.borrows_chains) borrow_chains(profile, session_.recording().events);

  profile.groups = event_groups(session_.recording());
  const bool by_periods = options_.keys.weighing == Weighing::periods;
  for (const RecordedEvent& event : session_.recording().events)
    profile.events.push_back({event.name,
                              by_periods && (event.attr.is_clock() || is_off_cpu(event))
                                  ? WeightUnit::nanoseconds
                                  : WeightUnit::count,
                              {},
                              by_periods && is_wall_clock(event.attr)});
  for (const auto& worker : workers_) {
    for (size_t event = 0; worker && event < worker->totals.size(); ++event) {
      profile.events[event].total += worker->totals[event];
      profile.events[event].latency += worker->latencies[event];
    }
  }
  if (options_.merges_core_kinds || options_.keys.has(kPmuKey))
    merge_core_kinds(profile, session_.recording());
}

Profile build_profile(Session& session, const ProfileOptions& options) {
  if (options.filter.critical_path) {
    Profile profile = critical_path_profile(session, options);
    drop_ignored_callees(profile, options);
    find_recorded_vms(options.filter.vms, session);
    return profile;
  }
  Profiler profiler(session, options);
  profiler.consume();
  find_recorded_vms(options.filter.vms, session);
  return profiler.take();
}

}  // namespace reperf
