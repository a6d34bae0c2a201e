#include "reading/samples/sample_reader.h"
#include <bit>
#include "base/strings/text.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {

SampleReader::SampleReader(const Session& session, const SampleFilter& filter, ChainOptions chains)
    : session_(session),
      filter_(filter),
      chains_(std::move(chains)),
      matcher_(filter, session.history()),
      unwinder_(session.binaries().architecture(), session.recording().header.order),
      has_link_register_(is_one_of(session.binaries().architecture(), "aarch64 arm64")) {}

SampleReader::~SampleReader() {
  session_.unwinding().merge(tally_);
  session_.false_chains().add(chain_counts_, session_.binaries());
}

void SampleReader::start_run(Naming naming) {
  const std::pair wanted(session_.batch_number(), naming);
  if (std::exchange(batch_and_naming_, wanted) == wanted && resolver_) return;
  // A stream has many batches, and each would have to clear a large cache.
  resolver_.emplace(session_.history(), session_.binaries(), naming,
                    session_.is_skimmed() ? 1024 : 64);
  // A stream may have described more events, which moves them all.
  last_event_ = nullptr;
  matcher_.forget_vms();
}

void SampleReader::prefetch_names(std::span<const TimedRecord> records) const {
  struct Wanted {
    const SymbolTable* table;
    u64 place;
  };
  std::array<Wanted, kMostPrefetched> room;
  size_t count = 0;
  for (const TimedRecord& timed : records.first(std::min(records.size(), room.size()))) {
    const Record record = session_.record(timed);
    if (record.type != RecordType::sample || timed.event == nullptr) continue;
    const SampleLayout& layout = timed.event->layout;
    const auto frame = resolver_->guess(layout.tid_of(record), layout.ip_of(record));
    if (!frame || !frame->binary->used()) continue;
    const LoadedSymbols& symbols = frame->binary->symbols();
    if (!symbols.table) continue;
    room[count++] = {symbols.table.get(), frame->offset + symbols.bias};
    symbols.table->prefetch_index(frame->offset + symbols.bias);
  }
  const std::span<Wanted> wanted(room.data(), count);
  for (const auto& [table, place] : wanted) table->prefetch_symbols(place);
  for (auto& [table, place] : wanted) {
    place = raw(table->last_starting_by(place));
    table->prefetch_name_index(SymbolIndex{static_cast<u32>(place)});
  }
  for (const auto& [table, symbol] : wanted)
    table->prefetch_name(SymbolIndex{static_cast<u32>(symbol)});
}

bool SampleReader::cut_to_wanted_times() {
  if (!is_wall_clock(attr())) return filter_.covers(sample_);
  const u64 nanos = std::min(sample_.period, raw(sample_.time));
  const TimeSpan wanted = filter_.clip({Timestamp{raw(sample_.time) - nanos}, nanos});
  sample_.time = wanted.start + wanted.nanos;
  sample_.period = wanted.nanos;
  return wanted.nanos > 0 && (filter_.cpus.empty() || contains(filter_.cpus, sample_.cpu));
}

const Frame& SampleReader::branch_end(Frame& frame, Address address) {
  if (frame.binary != nullptr) return frame;
  Frame found = resolver().resolve_anywhere(mode_near(sample_.mode, address), address);
  resolver_->name(found);
  return frame = found;
}

std::optional<Frame> SampleReader::restore_caller(const Frame& leaf) {
  const Registers& registers = sample_.user_regs;
  if (registers.abi != PERF_SAMPLE_REGS_ABI_64 || (registers.mask & kArm64LinkRegisterBit) == 0 ||
      !has_frame_pointer_chain() || checker_.link_of(leaf) != FrameLink::link_register)
    return std::nullopt;
  const u64 address = registers.values[std::popcount(registers.mask & (kArm64LinkRegisterBit - 1))];
  Frame caller =
      resolver().resolve_caller(CpuMode::user, Address{address & kArm64AddressMask}, leaf.address);
  caller.in_link_register = true;
  return caller.binary->identity().kind != BinaryKind::unknown ? std::optional(caller)
                                                               : std::nullopt;
}

std::span<const Frame> SampleReader::frames_with_leaf_caller(Words chain, u32& room) {
  frames_.clear();
  walk_chain(chain, [&](const Frame& frame) { frames_.push_back(frame); });
  const auto leaf = std::ranges::find(
      frames_, CpuMode::user, [](const Frame& frame) { return frame.binary->identity().mode; });
  const auto caller = leaf != frames_.end() ? restore_caller(*leaf) : std::nullopt;
  if (!caller) return frames_;
  // Clang's rules lag behind its prologues, so the chain may have this caller already.
  if (const auto next = leaf + 1; next != frames_.end() && next->address == caller->address) {
    *next = *caller;
    return frames_;
  }
  frames_.insert(leaf + 1, *caller);
  if (room == 0) frames_.pop_back();
  room -= std::min(room, 1U);
  return frames_;
}

void SampleReader::add_deferred_frames(u32 room) {
  const Words& chain = sample_.deferred_callchain;
  if (chain.empty() || room == 0) return;
  resolver().enter(sample_.pid, sample_.tid, session_.moment_of_deferred_chain(sample_));
  frames_.push_back(resolver().resolve(CpuMode::user, Address{chain[0]}));
  size_t next = 1;
  if (const auto caller =
          has_link_register_ && room > 1 ? restore_caller(frames_[0]) : std::nullopt) {
    frames_.push_back(*caller);
    if (next < chain.size() && Address{chain[next]} == caller->address) ++next;
  }
  for (; next < chain.size() && frames_.size() < room; ++next)
    frames_.push_back(
        resolver().resolve_caller(CpuMode::user, Address{chain[next]}, Address{chain[next - 1]}));
  walk_.is_limited = frames_.size() == room;
  resolver().enter(sample_.pid, sample_.tid, timed_->moment);
}

std::span<const Frame> SampleReader::further_user_frames(u32 room) {
  Resolver& addresses = resolver();
  frames_.clear();
  add_deferred_frames(room);
  if (sample_.branches_are_calls) {
    for (size_t word = 0; word < sample_.branches.size() && frames_.size() < room;
         word += kWordsPerBranch)
      frames_.push_back(addresses.resolve(CpuMode::user, Address{sample_.branches[word]}));
    for (const Address call : session_.stitched_calls(*timed_)) {
      if (frames_.size() < room) frames_.push_back(addresses.resolve(CpuMode::user, call));
    }
  } else if (Unwinder::applies_to(sample_) && room > 0) {
    const UnwindResult result = unwinder_.unwind(addresses, sample_, room, frames_);
    tally_.add(result, sample_, frames_.empty() ? nullptr : frames_.back().binary);
    walk_.is_cut = result.end != StackEnd::complete && result.end != StackEnd::frame_limit;
  }
  return frames_;
}

std::span<const SourceFrame> SampleReader::sources_of(const Frame& frame) {
  const SourceMap* map = frame.binary->source_map();
  if (map == nullptr) return {};
  const u64 offset = frame.code_offset();
  const auto [entry, added] = sources_.try_emplace(std::pair(frame.binary, offset));
  if (added) entry->second = map->frames_at(FileOffset{offset});
  return entry->second;
}

SampleReaders::SampleReaders(const Session& session, const SampleFilter& filter,
                             const ChainOptions& chains) {
  filter.check_against(session.recording());
  while (readers_.size() < session.jobs()) readers_.emplace_back(session, filter, chains);
}

void read_in_time_order(Session& session, const SampleFilter& filter, const ChainOptions& chains,
                        const std::function<void(SampleReader&, unsigned worker)>& visit,
                        const std::function<void(unsigned worker)>& finish) {
  SampleReaders readers(session, filter, chains);
  const auto read_run = [&](std::span<const TimedRecord> records, unsigned worker) {
    SampleReader& reader = readers[worker];
    reader.start_run(Naming::at_once);
    for (const TimedRecord& timed : records) {
      if (reader.seek(timed) && reader.is_wanted()) visit(reader, worker);
    }
  };
  const auto keep_samples = [&](std::span<TimedRecord> records) {
    const auto is_other = [&](const TimedRecord& timed) {
      return session.record(timed).type != RecordType::sample;
    };
    return static_cast<size_t>(std::remove_if(records.begin(), records.end(), is_other) -
                               records.begin());
  };
  session.visit_in_time_order(
      {.prepare = [] {}, .visit = read_run, .finish = finish, .wants = keep_samples});
}

}  // namespace reperf
