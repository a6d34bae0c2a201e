#include "analysis/profile/profile.h"

#include "analysis/profile/stack_table.h"
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"

namespace reperf {

/// One worker's share of a profile. Samples are first listed in a small batch, so that the lookups
/// for many of them can wait for memory at once.
class alignas(64) Profiler::Builder {
 public:
  Builder(const Session& session, const ProfileOptions& options)
      : session_(session),
        options_(options),
        matcher_(options.filter, session.history()),
        walker_(session, options.chains.max_stack) {}

  void add(std::span<const TimedRecord> records) {
    Resolver resolver(session_.history(), session_.binaries(),
                      options_.names ? Naming::on_request : Naming::none);
    batch_.totals.resize(session_.recording().events.size());
    Sample sample;
    const RecordedEvent* last_event = nullptr;
    for (const TimedRecord& timed : records) {
      // Another event may have left fields in the sample that this one lacks.
      if (std::exchange(last_event, timed.event) != timed.event) sample = {};
      session_.decode_head(timed, sample);
      if (options_.filter.covers(sample)) add_sample(timed, sample, resolver);
      if (batch_.places.size() >= kPlacesPerBatch) finish_batch();
    }
    finish_batch();
  }

  StackTable& table() { return table_; }

 private:
  static constexpr size_t kPlacesPerBatch = 256;

  /// A place in the batch whose symbol is still to be found.
  struct Lookup {
    PlaceId place;
    const SymbolTable* table;
    u64 position;
  };

  void add_sample(const TimedRecord& timed, Sample& sample, Resolver& resolver) {
    const Weight weight{1, sample.period};
    batch_.totals[raw(timed.counted_event->index)] += weight;
    const TaskView& task = resolver.enter(sample.pid, sample.tid, timed.moment);
    if (!options_.filter.shows(sample.mode) || !matcher_.accepts(task)) return;
    Frame self = resolver.resolve(sample.mode, sample.ip);
    if (needs_name_at_once_) resolver.name(self);
    if (!matcher_.accepts(*self.binary, self.symbol)) return;

    // A thread without a name is shown by its id.
    const bool by_thread = options_.by_thread || task.comm == CommId::none;
    StackOrigin origin{timed.counted_event->index, task.comm, by_thread ? sample.tid : Tid::none,
                       options_.by_cpu ? sample.cpu : Cpu::any, place_of_sample(self)};
    if (options_.by_cgroup && timed.event->attr.samples(PERF_SAMPLE_CGROUP)) {
      session_.decode_tail(timed, sample);
      origin.cgroup = session_.history().cgroup(sample.cgroup);
    }
    const auto first_frame = static_cast<u32>(batch_.frames.size());
    if (options_.call_chains && timed.event->attr.samples(PERF_SAMPLE_CALLCHAIN)) {
      session_.decode_tail(timed, sample);
      walker_.for_each_frame(resolver, sample, [&](const Frame& frame) {
        if (options_.chains.may_expand(frame) || options_.grain != SourceGrain::function)
            [[unlikely]] {
          add_with_sources(frame, resolver);
          return;
        }
        const bool is_self = frame.address == self.address && frame.binary == self.binary;
        batch_.frames.push_back(is_self ? origin.self : place_of(frame));
      });
    }
    if (options_.keeps_times)
      batch_.samples.push_back(
          {sample.time, sample.period, static_cast<u32>(batch_.stacks.size()), self.symbol_offset});
    if (options_.keeps_hits && self.named())
      batch_.hits.push_back({origin.event, self.symbol_offset, origin.self, weight});
    batch_.stacks.push_back(
        {origin, first_frame, static_cast<u32>(batch_.frames.size()) - first_frame, weight});
  }

  PlaceId list(const Place& place) {
    batch_.places.push_back(place);
    return PlaceId{static_cast<u32>(batch_.places.size() - 1)};
  }

  PlaceId place_of(const Frame& frame) {
    const PlaceId id =
        list({frame.binary->id(), options_.by_symbol ? frame.symbol : SymbolIndex::none,
              options_.by_symbol && options_.by_address && !frame.named() ? frame.offset : 0});
    if (frame.named() || !options_.names) return id;
    const LoadedSymbols& symbols = frame.binary->symbols();
    if (symbols.table && options_.by_symbol) {
      lookups_.push_back({id, symbols.table.get(), frame.offset + symbols.bias});
      symbols.table->prefetch_index(lookups_.back().position);
    }
    return id;
  }

  PlaceId place_of(const Frame& frame, const SourceFrame& source, bool inlined) {
    const bool files = options_.grain != SourceGrain::function;
    if (!inlined && !files) return place_of(frame);
    const auto [detail, added] = details_.try_emplace(std::pair(&source, inlined));
    if (added) {
      detail->second = frame.binary->source_map()->intern(
          {inlined ? formatted("{} (inlined)", source.function) : "", files ? source.file : "",
           options_.grain == SourceGrain::line ? source.line : 0});
    }
    return list({frame.binary->id(), frame.symbol, detail->second});
  }

  /// As in perf, a sample belongs to the function that holds its code, but to the innermost line.
  PlaceId place_of_sample(const Frame& frame) {
    const auto sources = options_.grain != SourceGrain::function && frame.named()
                             ? walker_.sources_of(frame)
                             : std::span<const SourceFrame>();
    return sources.empty() ? place_of(frame) : place_of(frame, sources[0], false);
  }

  void add_with_sources(Frame frame, const Resolver& resolver) {
    resolver.name(frame);
    const auto sources = options_.by_symbol && frame.named() ? walker_.sources_of(frame)
                                                             : std::span<const SourceFrame>();
    LargeVector<PlaceId>& chain = batch_.frames;
    if (sources.empty()) return chain.push_back(place_of(frame));
    if (!options_.chains.expands(frame)) return chain.push_back(place_of(frame, sources[0], false));
    for (const SourceFrame& source : sources)
      chain.push_back(place_of(frame, source, &source != &sources.back()));
  }

  void finish_batch() {
    for (const Lookup& lookup : lookups_) lookup.table->prefetch_symbols(lookup.position);
    for (const Lookup& lookup : lookups_) {
      Place& place = batch_.places[raw(lookup.place)];
      place.symbol = lookup.table->find(lookup.position);
      place.offset = place.named() ? 0 : place.offset;
    }
    lookups_.clear();
    table_.absorb(batch_);
  }

  const Session& session_;
  const ProfileOptions& options_;
  FilterMatcher matcher_;
  ChainWalker walker_;
  bool needs_name_at_once_ = options_.keeps_times || options_.keeps_hits ||
                             options_.grain != SourceGrain::function ||
                             options_.filter.selects_places();
  absl::flat_hash_map<std::pair<const SourceFrame*, bool>, u64> details_;
  Profile batch_;
  std::vector<Lookup> lookups_;
  StackTable table_;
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
      Profile other = builders[count - 1 - index]->table().take();
      builders[index]->table().absorb(other);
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
