#include "capture/unwinding/chain_unwinder.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "capture/draining/native_records.h"
#include "format/files/name_notes.h"

namespace reperf {
namespace {

/// Unless the event sets a limit.
constexpr size_t kMostUnwoundFrames = 2048;
/// Of a stack that outgrew its copy, more frames would only show more of one recursion.
constexpr size_t kMostFramesOfCutStack = 127;
/// About a millisecond's work, which is worth starting a thread for.
constexpr size_t kBytesPerPiece = 2 * kMiB;

/// Leaves the registers that the user asked for.
void select_registers(Registers& registers, u64 wanted, std::vector<u64>& storage) {
  storage.clear();
  size_t next = 0;
  for (u64 rest = registers.abi != 0 ? registers.mask : 0; rest != 0; rest &= rest - 1, ++next) {
    if ((rest & -rest & wanted) != 0) storage.push_back(registers.values[next]);
  }
  registers.values = native_words(storage);
}

/// Each frame tells where the next one is, so the walk would otherwise wait for memory at each.
[[gnu::always_inline]] inline void prefetch_stack(Bytes copy) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kUsualDepth = 4 * kKiB;
  for (size_t offset = 0; offset < std::min(copy.size(), kUsualDepth); offset += kCacheLine)
    __builtin_prefetch(&copy[offset]);
}

/// Where the user part of a chain starts.
size_t user_part_of(Words chain) {
  size_t index = 0;
  while (index < chain.size() && chain[index] != u64{PERF_CONTEXT_USER}) ++index;
  return index;
}

/// Up to `count` runs of whole records, of about one size.
std::vector<Bytes> split_records(Bytes records, size_t count) {
  std::vector<Bytes> pieces;
  size_t start = 0;
  for_each_record(count > 1 ? records : Bytes(), ByteOrder::native,
                  [&](const Record&, size_t offset) {
                    if (offset - start <= records.size() / count) return;
                    pieces.push_back(records.subspan(start, offset - start));
                    start = offset;
                  });
  pieces.push_back(records.subspan(start));
  return pieces;
}

}  // namespace

ChainUnwinder::ChainUnwinder(const Sampler& sampler, const Recording& capture, unsigned jobs)
    : drained_events_(sampler.events()),
      stored_events_(sampler.unwound_events()),
      feed_(capture, drained_events_, WritesState::no),
      jobs_(jobs),
      watcher_(sampler.waits()) {
  if (WaitWatcher* watcher = sampler.waits())
    waits_.emplace(*watcher, stored_events_, capture.events,
                   std::bind_front(&ChainUnwinder::unwind_sleeper, this));
  if (const TwinEvents* twins = sampler.twins()) twins_.emplace(*twins, drained_events_);
}

void ChainUnwinder::observe(Bytes records) {
  BinaryCatalog& binaries = feed_.history().binaries();
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::sample) [[likely]] {
      const RecordedEvent* event = stored_events_.of_sample(record);
      if (event != nullptr && has_unwound_chains(event->attr)) ++samples_;
    } else if (record.type == RecordType::build_id) {
      binaries.add_build_id(decode_build_id_entry(record));
    } else if (record.type == RecordType::event_type) {
      const NameNote note = decode_name_note(record);
      if (const auto* mapped = std::get_if<MappedFile>(&note)) binaries.add_mapped_file(*mapped);
    } else {
      feed_.add(record);
    }
  });
}

bool ChainUnwinder::gather(Batch& batch) {
  if (!batch.ends_round) {
    gathered_.records.append(batch.records);
    gathered_.aux.append(batch.aux);
    return false;
  }
  // The last batch has the round's mappings, which go first.
  batch.records.append(gathered_.records);
  batch.aux.append(gathered_.aux);
  gathered_.records.clear();
  gathered_.aux.clear();
  return true;
}

void ChainUnwinder::unwind(Batch& round) {
  // Unwinders cache rules by binary.
  if (feed_.end_round()) workers_.clear();
  observe(round.records);
  // The samples are passed on now, so they cannot wait for the next round's mappings.
  feed_.history().advance(kEndOfTime);
  rewrite_round(round);
  if (waits_) waits_->convert(round);
}

void ChainUnwinder::add_workers(size_t count) {
  while (workers_.size() < count)
    workers_.push_back({.unwinder = {feed_.history().binaries().architecture(), ByteOrder::native},
                        .out = ByteWriter()});
}

SharedChain ChainUnwinder::unwind_sleeper(Task task, Timestamp time, const SleeperStack& stack) {
  const bool is_32_bit = (raw(stack.pointer) | raw(stack.code)) >> 32 == 0;
  Sample sample{{.pid = task.pid, .tid = task.tid, .time = time}};
  sample.user_regs.abi = is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
  const MachineRegisters* machine =
      machine_registers(feed_.history().binaries().architecture(), sample.user_regs.abi);
  if (machine == nullptr) return nullptr;
  std::vector<u64> registers;
  for (size_t bit = 0; bit < machine->sampled.size(); ++bit) {
    const bool is_pointer = machine->sampled[bit] == machine->stack_pointer;
    if (!is_pointer && machine->sampled[bit] != MachineRegisters::kProgramCounter) continue;
    sample.user_regs.mask |= u64{1} << bit;
    registers.push_back(raw(is_pointer ? stack.pointer : stack.code));
  }
  sample.user_regs.values = native_words(registers);
  sample.user_stack = stack.bytes;
  sample.user_stack_used = stack.bytes.size();

  add_workers(1);
  Resolver resolver(feed_.history(), feed_.history().binaries(), Naming::none);
  const auto end =
      unwind_sample(sample, {.sample_type = PERF_SAMPLE_TIME, .sample_stack_user = kUsualStackCopy},
                    resolver, workers_[0]);
  if (!end) return nullptr;
  return std::make_shared<const KeptChain>(
      KeptChain{workers_[0].chain, stack.code, with_recorded_end(0, *end)});
}

void ChainUnwinder::rewrite_round(Batch& round) {
  const size_t count = std::clamp<size_t>(round.size() / kBytesPerPiece, 1, jobs_);
  const bool has_twins = twins_ && twins_->pair(round.records, std::move(round.copies));
  if (!has_twins && !drained_events_.samples(PERF_SAMPLE_STACK_USER)) return;

  const std::vector<Bytes> pieces = split_records(round.records, count);
  add_workers(pieces.size());
  parallel_for(pieces.size(), jobs_,
               [&](size_t piece, unsigned) { rewrite(pieces[piece], workers_[piece]); });
  round.records.clear();
  for (Worker& worker : workers_) {
    round.records.append(worker.out.bytes());
    worker.out.truncate(0);
    copied_ += std::exchange(worker.copied, 0);
  }
}

void ChainUnwinder::rewrite(Bytes records, Worker& worker) const {
  Resolver resolver(feed_.history(), feed_.history().binaries(), Naming::none);
  ByteWriter& out = worker.out;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* drained = sampled_event(record, drained_events_);
    const RecordedEvent* stored = drained != nullptr ? &stored_events_[drained->index] : nullptr;
    if (stored == nullptr || !has_unwound_chains(stored->attr)) return out.append(record.bytes());
    // The next sample starts there, and its size is needed before anything else of it.
    __builtin_prefetch(record.body.data() + record.body.size());
    Sample sample;
    drained->layout.decode_head(record, sample);
    drained->layout.decode_tail(record, sample);
    if (twins_) twins_->complete(record, sample);
    prefetch_stack(sample.user_stack);
    const auto end = unwind_sample(sample, stored->attr, resolver, worker);
    if (stored->attr.samples(PERF_SAMPLE_REGS_USER))
      select_registers(sample.user_regs, stored->attr.sample_regs_user, worker.registers);
    const size_t start = out.size();
    stored->layout.encode(out, sample);
    out.patch(start + sizeof record.type, end ? with_recorded_end(record.misc, *end) : record.misc);
  });
}

std::optional<StackEnd> ChainUnwinder::unwind_sample(Sample& sample, const EventAttr& attr,
                                                     Resolver& resolver, Worker& worker) {
  const size_t user_part = user_part_of(sample.callchain);
  const bool has_user_part = user_part + 1 < sample.callchain.size();
  // A kernel thread has no stack to copy, and so lacks nothing.
  if (!sample.user_stack.empty() || !has_user_part) ++worker.copied;
  if (!Unwinder::applies_to(sample)) return std::nullopt;
  resolver.enter(
      sample.pid, sample.tid,
      {attr.samples(PERF_SAMPLE_TIME) ? sample.time : kEndOfTime.time, kEndOfTime.position});
  worker.frames.clear();
  UnwindResult result;
  try {
    result = worker.unwinder.unwind(
        resolver, sample, attr.sample_max_stack != 0 ? attr.sample_max_stack : kMostUnwoundFrames,
        worker.frames);
  } catch (const Error&) {
    // A binary that cannot be opened or read must not end the recording.
    return std::nullopt;
  }
  // A copy that starts elsewhere than the kernel's chain is another sample's.
  if (result.end == StackEnd::unsupported || worker.frames.empty() ||
      (has_user_part && sample.callchain[user_part + 1] != raw(worker.frames[0].address)))
    return std::nullopt;

  if (result.end == StackEnd::copy_too_small && worker.frames.size() > kMostFramesOfCutStack)
    worker.frames.resize(kMostFramesOfCutStack);
  worker.chain.clear();
  for (size_t index = 0; index < user_part; ++index)
    worker.chain.push_back(sample.callchain[index]);
  worker.chain.push_back(u64{PERF_CONTEXT_USER});
  // Readers take each address but the first for a return address, and look just before it.
  for (const Frame& frame : worker.frames)
    worker.chain.push_back(raw(frame.address) + (&frame != worker.frames.data() ? 1 : 0));
  sample.callchain = native_words(worker.chain);
  // Trimming has hidden from the unwinder that the kernel stopped before the copy was full.
  if (result.end == StackEnd::copy_too_small && sample.user_stack_used < attr.sample_stack_user)
    return StackEnd::unreadable_page;
  return result.end;
}

std::string ChainUnwinder::note() const {
  // A few always do, while a process loads its program or exits.
  constexpr u64 kFewestWorthNoting = 100;
  const u64 plain = samples_ - std::min(samples_, copied_);
  std::vector<std::string> notes;
  if (watcher_ != nullptr) notes.push_back(watcher_->note());
  if (plain >= kFewestWorthNoting && plain >= samples_ / 20) {
    notes.push_back(formatted(
        "{:.0f}% of the call chains follow frame pointers, which many programs lack, "
        "since their processes were starting or ending, or samples came faster than stacks "
        "could be copied. In the latter case, sample less often with -c, -F or --filter.",
        100.0 * static_cast<double>(plain) / static_cast<double>(samples_)));
  }
  std::erase(notes, "");
  return join(notes, "\n");
}

}  // namespace reperf
