#include "analysis/profile/profile_builder.h"

#include "base/strings/formatted.h"
#include "format/records/samples/wall_samples.h"
#include "symbols/tables/frames/function_map.h"

namespace reperf {
namespace {

constexpr size_t kPlacesPerBatch = 256;
constexpr size_t kFramesPerBatch = 2048;
constexpr unsigned kCallerBits = 15;
/// A live session has few samples in each visit.
constexpr size_t kCallersWorthACache = 8192;

size_t caller_slot(u64 key) { return key * kOddMixer >> (64 - kCallerBits); }

SyntheticFrame mark_frame(const char* name) { return {name, name}; }

Timestamp start_of_sample(const SampleReader& reader) {
  // perf counts the times of its sums of waits up from here.
  constexpr Timestamp kFalseTimes{0xffff'ffff'0000'0000};
  const Sample& sample = reader.head();
  if (sample.time >= kFalseTimes && is_off_cpu(reader.event()))
    return reader.session().recording().features.last_sample;
  return is_wall_clock(reader.attr())
             ? Timestamp{raw(sample.time) - std::min(raw(sample.time), sample.period)}
             : sample.time;
}

Grain grain_of(const ProfileOptions& options) {
  return std::max({options.grain, options.keys.grain(),
                   options.chains.ignores_callees_of ? Grain::function : Grain::binary});
}

}  // namespace

ProfileBuilder::ProfileBuilder(const Session& session, const ProfileOptions& options)
    : session_(session),
      options_(options),
      grain_(grain_of(options)),
      needs_name_at_once_(options.keeps_times || options.keeps_hits || grain_ > Grain::function),
      needs_chains_(options.call_chains || options.chains.ignores_callees_of),
      is_flat_(!needs_name_at_once_ && !needs_chains_ && !options.whole_chains &&
               !options.chains.branch_history),
      labeler_(options.keys, session, table_) {
  add_marks();
}

void ProfileBuilder::add_marks() {
  marks_ = {table_.intern(mark_frame("[missing caller]")),
            table_.intern(mark_frame("[truncated]"))};
}

// Items are filled in where they stay: a copy of one just made would wait for its stores.
[[gnu::always_inline]] inline PlaceId ProfileBuilder::list(const Place& place) {
  Place& listed = batch_.places.emplace_back();
  listed.binary = place.binary;
  listed.symbol = place.symbol;
  listed.offset = place.offset;
  return PlaceId{static_cast<u32>(batch_.places.size() - 1)};
}

[[gnu::always_inline]] inline PlaceId ProfileBuilder::place_of(const Frame& frame) {
  const bool by_symbol = grain_ != Grain::binary;
  if (frame.named() && by_symbol) return list({frame.binary->id(), frame.symbol});
  const PlaceId id = list({frame.binary->id(), SymbolIndex::none,
                           by_symbol && options_.by_address ? frame.offset : Place::kAnywhere});
  if (!options_.names) return id;
  const LoadedSymbols& symbols = frame.binary->symbols();
  if (by_symbol) {
    Lookup& lookup = lookups_.emplace_back();
    lookup.place = id;
    lookup.after_call = frame.after_call;
    lookup.binary = frame.binary;
    lookup.table = symbols.table.get();
    lookup.position = frame.offset + symbols.bias;
    if (lookup.table != nullptr) lookup.table->prefetch_index(lookup.position);
  }
  return id;
}

[[gnu::always_inline]] inline PlaceId ProfileBuilder::place_of_caller(const Frame& frame) {
  constexpr unsigned kOffsetBits = 40;
  const u64 binary = raw(frame.binary->id());
  if (frame.named() || frame.offset >> kOffsetBits != 0 || binary >> (62 - kOffsetBits) != 0)
    return place_of(frame);
  if (callers_.empty()) [[unlikely]] {
    if (++uncached_callers_ > kCallersWorthACache) callers_.resize(size_t{1} << kCallerBits);
    return place_of(frame);
  }
  const u64 key = (binary << kOffsetBits | frame.offset) << 1 | (frame.after_call ? 1 : 0);
  if (const Caller& known = callers_[caller_slot(key)]; known.key == key) return known.place;
  Caller& added = new_callers_.emplace_back();
  added.key = key;
  return added.place = place_of(frame);
}

[[gnu::noinline]] PlaceId ProfileBuilder::place_of(const Frame& frame, const SourceFrame& source,
                                                   bool inlined) {
  const bool files = grain_ > Grain::function;
  if (!inlined && !files) return place_of(frame);
  const u32 instruction = grain_ == Grain::instruction ? frame.symbol_offset + 1 : 0;
  const auto [detail, added] = details_.try_emplace(std::tuple(&source, inlined, instruction));
  if (added) {
    detail->second = frame.binary->source_map()->intern(
        {inlined ? formatted("{} (inlined)", source.function) : "", files ? source.file : "",
         grain_ >= Grain::line ? source.line : 0, instruction});
  }
  return list({frame.binary->id(), frame.symbol, detail->second});
}

[[gnu::always_inline]] inline PlaceId ProfileBuilder::place_without_source(const Frame& frame) {
  if (grain_ != Grain::instruction || !frame.named()) [[likely]] {
    return place_of(frame);
  }
  return list({frame.binary->id(), frame.symbol, 2 * (u64{frame.symbol_offset} + 1)});
}

/// As in perf, a sample belongs to the function that holds its code, but to the innermost line.
[[gnu::always_inline]] inline PlaceId ProfileBuilder::place_of_sample(SampleReader& reader,
                                                                      const Frame& self) {
  const auto sources = grain_ > Grain::function && self.named() ? reader.sources_of(self)
                                                                : std::span<const SourceFrame>();
  return sources.empty() ? place_without_source(self) : place_of(self, sources[0], false);
}

[[gnu::noinline]] void ProfileBuilder::add_with_sources(SampleReader& reader, Frame frame) {
  reader.resolver().name(frame);
  const auto sources = grain_ != Grain::binary && frame.named() ? reader.sources_of(frame)
                                                                : std::span<const SourceFrame>();
  LargeVector<PlaceId>& chain = batch_.frames;
  if (sources.empty()) return chain.push_back(place_without_source(frame));
  if (!options_.chains.expands(frame)) return chain.push_back(place_of(frame, sources[0], false));
  for (const SourceFrame& source : sources)
    chain.push_back(place_of(frame, source, &source != &sources.back()));
}

[[gnu::flatten, gnu::noinline]] void ProfileBuilder::add_chain(SampleReader& reader, PlaceId self) {
  const Frame& sampled = reader.self();
  const auto add_frame = [&](const Frame& frame) __attribute__((always_inline)) {
    if (options_.chains.may_expand(frame) || grain_ > Grain::function) [[unlikely]] {
      add_with_sources(reader, frame);
      return;
    }
    const bool is_self =
        frame.address == sampled.address && frame.binary == sampled.binary && !frame.after_call;
    batch_.frames.push_back(is_self ? self : place_of_caller(frame));
  };
  reader.for_each_true_frame(
      add_frame, [&](ChainMark mark) { batch_.frames.push_back(list(marks_[raw(mark)])); });
}

[[gnu::flatten]] void ProfileBuilder::add(SampleReader& reader, EventIndex event, Weight weight) {
  if (!is_flat_) return add_in_full(reader, event, weight);
  if (batch_.places.size() >= kPlacesPerBatch) finish_batch();
  const PlaceId self = place_of(reader.locate());
  batch_.stacks.push_back({{event, labeler_.label(reader), self}, 0, 0, weight});
}

[[gnu::flatten, gnu::noinline]] void ProfileBuilder::add_in_full(SampleReader& reader,
                                                                 EventIndex event, Weight weight) {
  if (batch_.places.size() >= kPlacesPerBatch || batch_.frames.size() >= kFramesPerBatch)
    finish_batch();
  const Frame& self = needs_name_at_once_ ? reader.named_self() : reader.self();
  const StackOrigin origin{event, labeler_.label(reader), place_of_sample(reader, self)};
  const auto first_frame = static_cast<u32>(batch_.frames.size());
  if (options_.whole_chains) batch_.frames.push_back(origin.self);
  if (options_.chains.branch_history) [[unlikely]] {
    for (const Place& place : branch_history_.of(reader, table_))
      batch_.frames.push_back(list(place));
  } else if (needs_chains_ && reader.has_chain()) {
    add_chain(reader, origin.self);
  }
  const PlaceInFunction own =
      options_.keeps_times || options_.keeps_hits ? reader.own_function() : PlaceInFunction{};
  if (options_.keeps_times && weight.samples > 0)
    batch_.samples.push_back({start_of_sample(reader), weight.period,
                              static_cast<u32>(batch_.stacks.size()), own.offset});
  if (options_.keeps_hits && own.function != SymbolIndex::none)
    batch_.hits.push_back({origin, own.offset, weight});
  Stack& stack = batch_.stacks.emplace_back();
  stack.origin.event = event;
  stack.origin.labels = origin.labels;
  stack.origin.self = origin.self;
  stack.first_frame = first_frame;
  stack.frame_count = static_cast<u32>(batch_.frames.size()) - first_frame;
  stack.weight.samples = weight.samples;
  stack.weight.period = weight.period;
}

void ProfileBuilder::add_again(SampleReader& reader) {
  Stack stack = batch_.stacks.back();
  if (options_.keeps_times || options_.keeps_hits)
    return add(reader, stack.origin.event, stack.weight);
  stack.origin.labels = labeler_.label(reader);
  batch_.stacks.push_back(stack);
}

/// Whether a chain needs the sampled function before it is known only once symbols are.
void ProfileBuilder::drop_repeated_starts() {
  for (Stack& stack : batch_.stacks) {
    if (stack.frame_count < 2) continue;
    const Place& self = batch_.place(stack.origin.self);
    const u32 id = raw(batch_.chain(stack)[1]);
    const Place& next = (id & StackTable::kKnownPlace) != 0
                            ? table_.profile().places[id & ~StackTable::kKnownPlace]
                            : batch_.places[id];
    if (self.binary != next.binary || self.symbol != next.symbol) continue;
    ++stack.first_frame;
    --stack.frame_count;
  }
}

/// Leaves the lookups that found no symbol, set up for their binaries' ranges.
void ProfileBuilder::find_symbols() {
  for (const Lookup& lookup : lookups_) {
    if (lookup.table != nullptr) lookup.table->prefetch_symbols(lookup.position);
  }
  size_t left = 0;
  for (Lookup lookup : lookups_) {
    Place& place = batch_.places[raw(lookup.place)];
    if (lookup.table != nullptr)
      place.symbol = lookup.after_call ? find_caller(*lookup.table, lookup.position)
                                       : lookup.table->find(lookup.position);
    if (place.named()) {
      place.offset = 0;
    } else if (lookup.binary->identity().mode == CpuMode::guest_user) {
      // Each of a guest's processes has other code at an address, so it tells little.
      if (!options_.chains.raw_addresses) place.offset = Place::kAnywhere;
    } else if (const FunctionMap* map =
                   options_.chains.raw_addresses ? nullptr : function_map_of(*lookup.binary)) {
      lookup.table = &map->ranges();
      lookup.position -= lookup.binary->symbols().bias + (lookup.after_call ? 1 : 0);
      lookup.table->prefetch_index(lookup.position);
      lookups_[left++] = lookup;
    }
  }
  lookups_.resize(left);
}

void ProfileBuilder::find_ranges() {
  for (const Lookup& lookup : lookups_) lookup.table->prefetch_symbols(lookup.position);
  for (const Lookup& lookup : lookups_) {
    Place& place = batch_.places[raw(lookup.place)];
    place.symbol = number_of_range(lookup.table->find(lookup.position));
    place.offset = place.named() ? 0 : place.offset;
  }
  lookups_.clear();
}

[[gnu::noinline]] void ProfileBuilder::finish_batch() {
  find_symbols();
  find_ranges();
  if (options_.whole_chains) drop_repeated_starts();

  const LargeVector<Place>& places = table_.profile().places;
  const size_t known = places.size();
  table_.absorb_batch(batch_);
  for (const auto& [key, listed] : new_callers_) {
    callers_[caller_slot(key)] = {
        key, PlaceId{raw(table_.absorbed_places()[raw(listed)]) | StackTable::kKnownPlace}};
  }
  new_callers_.clear();
  for (const Place& place : std::span(places).subspan(known)) {
    if (!place.is_synthetic()) table_.keep(session_.binaries()[place.binary]);
  }
}

void ProfileBuilder::end_visit() {
  finish_batch();
  labeler_.end_visit();
  details_.clear();
  branch_history_.forget_places();
  callers_.clear();
  uncached_callers_ = 0;
}

Profile ProfileBuilder::take_part() {
  end_visit();
  Profile part = table_.take_unsorted();
  add_marks();
  return part;
}

void describe_profile(Profile& profile, const Session& session, const ProfileOptions& options) {
  profile.losses = Losses::in(session.counts());
  profile.grain = grain_of(options);
  profile.label_keys = options.keys.of_samples();
}

}  // namespace reperf
