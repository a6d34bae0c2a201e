#include "analysis/profile.h"

#include "analysis/stack_table.h"
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"

namespace reperf {

/// One worker's share of a profile.
class alignas(64) Profiler::Builder {
 public:
  Builder(const Session& session, const ProfileOptions& options)
      : session_(session),
        options_(options),
        matcher_(options.filter, session.timeline()),
        walker_(session, options.chains.max_stack) {}

  void add(std::span<const TimedRecord> records) {
    Resolver resolver(session_.timeline(), session_.binaries(), options_.names);
    Sample sample;
    const RecordedEvent* last_event = nullptr;
    for (const TimedRecord& timed : records) {
      // Another event may have left fields in the sample that this one lacks.
      if (std::exchange(last_event, timed.event) != timed.event) sample = {};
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
                       options_.by_cpu ? sample.cpu : Cpu::any, intern_self(self)};
    if (options_.by_cgroup && timed.event->attr.samples(PERF_SAMPLE_CGROUP)) {
      session_.decode_tail(timed, sample);
      origin.cgroup = session_.timeline().cgroup(sample.cgroup);
    }
    chain_.clear();
    if (options_.call_chains && timed.event->attr.samples(PERF_SAMPLE_CALLCHAIN)) {
      session_.decode_tail(timed, sample);
      walker_.for_each_frame(resolver, sample, [&](const Frame& frame) {
        if (options_.chains.expands(frame) || options_.grain != SourceGrain::function)
            [[unlikely]] {
          add_with_sources(frame);
          return;
        }
        const bool is_self = frame.address == self.address && frame.binary == self.binary;
        chain_.push_back(is_self ? origin.self : intern(frame));
      });
    }
    const u32 stack = table_.add(origin, chain_, weight);
    if (options_.keeps_times)
      table_.add_time({sample.time, sample.period, stack, self.symbol_offset});
    if (options_.keeps_hits && self.named())
      table_.add_hit({origin.event, self.symbol_offset, origin.self, weight});
  }

  PlaceId intern(const Frame& frame) {
    if (!options_.by_symbol) return table_.intern({frame.binary->id()});
    return table_.intern({frame.binary->id(), frame.symbol,
                          frame.named() || !options_.by_address ? 0 : frame.offset});
  }

  PlaceId intern(const Frame& frame, const SourceFrame& source, bool inlined) {
    const bool files = options_.grain != SourceGrain::function;
    if (!inlined && !files) return intern(frame);
    const auto [known, added] = source_places_.try_emplace(std::pair(&source, inlined));
    if (added) {
      const u64 detail = frame.binary->source_map()->intern(
          {inlined ? formatted("{} (inlined)", source.function) : "", files ? source.file : "",
           options_.grain == SourceGrain::line ? source.line : 0});
      known->second = table_.intern({frame.binary->id(), frame.symbol, detail});
    }
    return known->second;
  }

  /// As in perf, a sample belongs to the function that holds its code, but to the innermost line.
  PlaceId intern_self(const Frame& frame) {
    const auto sources = options_.grain != SourceGrain::function && frame.named()
                             ? walker_.sources_of(frame)
                             : std::span<const SourceFrame>();
    return sources.empty() ? intern(frame) : intern(frame, sources[0], false);
  }

  void add_with_sources(const Frame& frame) {
    const auto sources = options_.by_symbol && frame.named() ? walker_.sources_of(frame)
                                                             : std::span<const SourceFrame>();
    if (sources.empty()) return chain_.push_back(intern(frame));
    if (!options_.chains.expands(frame)) return chain_.push_back(intern(frame, sources[0], false));
    for (const SourceFrame& source : sources)
      chain_.push_back(intern(frame, source, &source != &sources.back()));
  }

  const Session& session_;
  const ProfileOptions& options_;
  FilterMatcher matcher_;
  ChainWalker walker_;
  absl::flat_hash_map<std::pair<const SourceFrame*, bool>, PlaceId> source_places_;
  StackTable table_;
  std::vector<PlaceId> chain_;
};

Profiler::Profiler(Session& session, const ProfileOptions& options)
    : session_(session), options_(options) {
  options.filter.check_against(session.recording());
}

Profiler::~Profiler() = default;

void Profiler::consume() {
  builders_.resize(session_.jobs());
  session_.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
    if (!builders_[worker]) builders_[worker] = std::make_unique<Builder>(session_, options_);
    builders_[worker]->add(records);
  });
}

Profile Profiler::take() {
  auto builders = std::exchange(builders_, decltype(builders_)(session_.jobs()));
  std::erase(builders, nullptr);
  // Pairs merge in parallel, which halves the number of tables each round.
  for (size_t count = builders.size(); count > 1; count -= count / 2) {
    parallel_for(count / 2, session_.jobs(), [&](size_t index, unsigned) {
      builders[index]->table().absorb(builders[count - 1 - index]->table().take());
    });
  }
  Profile profile = builders.empty() ? Profile() : builders.front()->table().take();
  profile.totals.resize(session_.recording().events.size());
  return profile;
}

Profile build_profile(Session& session, const ProfileOptions& options) {
  Profiler profiler(session, options);
  profiler.consume();
  return profiler.take();
}

const SourceDetail* place_detail(const BinaryCatalog& binaries, const Place& place) {
  return place.named() && place.offset != 0
             ? &binaries[place.binary].source_map()->detail(place.offset)
             : nullptr;
}

std::string_view place_name(const BinaryCatalog& binaries, const Place& place) {
  if (!place.named()) return {};
  const SourceDetail* detail = place_detail(binaries, place);
  return detail != nullptr && !detail->inlined.empty()
             ? detail->inlined
             : binaries[place.binary].symbols().table->name(place.symbol);
}

std::string place_source(const BinaryCatalog& binaries, const Place& place, SourceGrain grain) {
  const SourceDetail* detail = place_detail(binaries, place);
  const std::string_view file =
      detail != nullptr && !detail->file.empty() ? base_name(detail->file) : "??";
  return grain == SourceGrain::file
             ? std::string(file)
             : formatted("{}:{}", file, detail != nullptr ? detail->line : 0);
}

}  // namespace reperf
