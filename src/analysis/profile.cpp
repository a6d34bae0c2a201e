#include "analysis/profile.h"

#include "analysis/stack_table.h"
#include "base/parallel.h"

namespace reperf {
namespace {

/// One worker's share of a profile.
class alignas(64) ProfileBuilder {
 public:
  ProfileBuilder(const Session& session, const ProfileOptions& options)
      : session_(session), options_(options), matcher_(options.filter, session.timeline()) {}

  void add(std::span<const TimedRecord> records) {
    Resolver resolver(session_.timeline(), session_.binaries(), options_.names);
    Sample sample;
    for (const TimedRecord& timed : records) {
      session_.decode_head(timed, sample);
      if (options_.filter.covers(sample)) add_sample(timed, sample, resolver);
    }
  }

  StackTable& table() { return table_; }

 private:
  void add_sample(const TimedRecord& timed, Sample& sample, Resolver& resolver) {
    const Weight weight{1, sample.period};
    table_.add_to_total(timed.counted_event->index, weight);
    const TaskView& task = resolver.enter(sample.pid, sample.tid, timed.moment);
    if (!options_.filter.shows(sample.mode) || !matcher_.accepts(task)) return;
    const Frame self = resolver.resolve(sample.mode, sample.ip);
    if (!matcher_.accepts(*self.binary, self.symbol)) return;

    // A thread without a name is shown by its id.
    const bool by_thread = options_.by_thread || task.comm == CommId::none;
    StackOrigin origin{timed.counted_event->index, task.comm, by_thread ? sample.tid : Tid::none,
                       options_.by_cpu ? sample.cpu : Cpu::any, intern(self)};
    if (options_.by_cgroup && timed.event->attr.samples(PERF_SAMPLE_CGROUP)) {
      session_.decode_tail(timed, sample);
      origin.cgroup = session_.timeline().cgroup(sample.cgroup);
    }
    chain_.clear();
    if (options_.call_chains && timed.event->attr.samples(PERF_SAMPLE_CALLCHAIN)) {
      session_.decode_tail(timed, sample);
      resolver.for_each_frame(sample, options_.max_stack, [&](const Frame& frame) {
        const bool is_self = frame.address == self.address && frame.binary == self.binary;
        chain_.push_back(is_self ? origin.self : intern(frame));
      });
    }
    table_.add(origin, chain_, weight);
  }

  PlaceId intern(const Frame& frame) {
    if (!options_.by_symbol) return table_.intern({frame.binary->id()});
    return table_.intern({frame.binary->id(), frame.symbol, frame.named() ? 0 : frame.offset});
  }

  const Session& session_;
  const ProfileOptions& options_;
  FilterMatcher matcher_;
  StackTable table_;
  std::vector<PlaceId> chain_;
};

}  // namespace

Profile build_profile(Session& session, const ProfileOptions& options) {
  options.filter.check_against(session.recording());
  std::deque<ProfileBuilder> builders;
  for (unsigned worker = 0; worker < session.jobs(); ++worker)
    builders.emplace_back(session, options);
  session.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
    builders[worker].add(records);
  });

  // Pairs merge in parallel, which halves the number of tables each round.
  for (size_t count = builders.size(); count > 1; count -= count / 2) {
    parallel_for(count / 2, session.jobs(), [&](size_t index, unsigned) {
      builders[index].table().absorb(builders[count - 1 - index].table().take());
    });
  }
  Profile profile = builders.front().table().take();
  profile.totals.resize(session.recording().events.size());
  return profile;
}

std::string_view place_name(const BinaryCatalog& binaries, const Place& place) {
  return place.named() ? binaries[place.binary].symbols().table->name(place.symbol) : "";
}

}  // namespace reperf
