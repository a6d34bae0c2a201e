#include "reading/editing/address_hiding.h"

#include "base/strings/formatted.h"
#include "format/files/name_notes.h"
#include "format/records/samples/wall_samples.h"

// Mappings that overlap or touch, in whichever processes and at whatever times, form one block.
// Blocks keep their order and are packed from fixed bases. So one translation serves all tasks, and
// every lookup finds what it found before.

namespace reperf {
namespace {

/// Marks of waits and of call chains' contexts start here, and are the same everywhere.
constexpr u64 kFirstFixedAddress = raw(address_of(Mark::unsampled_kernel));
constexpr u64 kBlockAlignment = 64 * kKiB;
/// The kernel's mapping may run up to a fixed address, so that its length would give away its
/// start.
constexpr u64 kLongestKernelText = 256 * kMiB;

/// Readers tell 32-bit programs and the kernel by where they lie.
u64 base_for(u64 address) {
  if (address >> 32 == 0) return 0x1000'0000;
  return address >> 63 == 0 ? 0x1000'0000'0000 : 0xffff'a000'0000'0000;
}

bool maps_kernel_text(const MmapRecord& mmap) {
  return mmap.mode == CpuMode::kernel && mmap.path.starts_with("[kernel");
}

u64 harmless_length(const MmapRecord& mmap) {
  return maps_kernel_text(mmap) ? std::min(mmap.length, kLongestKernelText) : mmap.length;
}

void check_addresses_can_be_found(const Session& session) {
  for (const RecordedEvent& event : session.recording().events) {
    const EventAttr& attr = event.attr;
    const bool has_plain_data =
        attr.type == PERF_TYPE_SOFTWARE && attr.config != PERF_COUNT_SW_BPF_OUTPUT;
    if ((attr.samples(PERF_SAMPLE_RAW) && !has_plain_data) || attr.samples(PERF_SAMPLE_AUX) ||
        attr.type == PERF_TYPE_BREAKPOINT)
      throw Error(formatted("addresses cannot be found in the data of {}", event.name),
                  "Record without it, or pass on an export, which holds names and counts.");
  }
  if (session.counts().guest_samples > 0)
    throw Error("the recording does not say what guests had mapped, so their addresses cannot move",
                "Pass on an export, which holds names and counts.");
}

class HiddenAddresses final : public RecordEdit {
 public:
  explicit HiddenAddresses(Session& session) {
    std::vector<std::vector<Block>> found(session.jobs());
    const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
      for (const TimedRecord& timed : records)
        session.guarded(timed, [&] { note_range(session.record(timed), found[worker]); });
    };
    std::vector<Block> ranges;
    session.visit_in_file_order({[] {}, read,
                                 [&](unsigned worker) {
                                   ranges.insert(ranges.end(), found[worker].begin(),
                                                 found[worker].end());
                                   found[worker].clear();
                                 }});
    check_addresses_can_be_found(session);
    pack(std::move(ranges));
  }

  void edit_event(RecordedEvent& event) const override {
    event.attr.sample_type &= ~u64{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR};
    event.attr.sample_regs_user = event.attr.sample_regs_intr = 0;
  }

  Edited edit_sample(const TimedRecord& timed, Sample& sample, ByteWriter& storage) const override {
    if (timed.event->attr.samples(PERF_SAMPLE_PHYS_ADDR)) return Edited::dropped;
    sample.ip = moved(sample.ip);
    sample.addr = moved(sample.addr);
    write_moved(storage, sample.callchain);
    const size_t chain_size = storage.size();
    for (size_t word = 0; word < sample.branches.size(); word += kWordsPerBranch) {
      storage.write_all(moved(Address{sample.branches[word]}),
                        moved(Address{sample.branches[word + 1]}), sample.branches[word + 2]);
    }
    sample.callchain = {Bytes(storage.bytes()).first(chain_size), storage.order()};
    sample.branches = {Bytes(storage.bytes()).subspan(chain_size), storage.order()};
    return Edited::changed;
  }

  Edited edit_mapping(const Session& /*session*/, const TimedRecord& /*timed*/,
                      MmapRecord& mmap) const override {
    if (is_guest(mmap.mode)) return Edited::dropped;
    mmap.length = harmless_length(mmap);
    mmap.start = moved(mmap.start);
    // Without a file, the offset is an address too.
    if (maps_kernel_text(mmap)) {
      mmap.offset = FileOffset{raw(moved(Address{raw(mmap.offset)}))};
    } else if (is_anonymous(mmap.path)) {
      mmap.offset = FileOffset{raw(mmap.start)};
    } else if (mmap.mode == CpuMode::kernel || !mmap.path.starts_with('/')) {
      mmap.offset = FileOffset{0};
    }
    return Edited::changed;
  }

  Edited edit_other(const Record& record, ByteWriter& out) const override {
    using enum RecordType;
    ByteCursor in = record.cursor();
    switch (record.type) {
      case ksymbol:
        encode_record(out, record.type, record.misc, [&] {
          out.write(moved(in.read<Address>()));
          out.append(in.take_rest());
        });
        return Edited::changed;
      case callchain_deferred:
        encode_record(out, record.type, record.misc, [&] {
          const DeferredCallchain chain = decode_deferred_callchain(record);
          out.append(in.take(2 * sizeof(u64)));
          write_moved(out, chain.addresses);
          in.read_words(chain.addresses.size());
          out.append(in.take_rest());
        });
        return Edited::changed;
      case event_type:
        return std::holds_alternative<FilePiece>(decode_name_note(record)) ? Edited::dropped
                                                                           : Edited::unchanged;
      case text_poke:
      case bpf_event:
      case bpf_metadata:
      case feature: return Edited::dropped;
      default: return record_type_name(record.type).empty() ? Edited::dropped : Edited::unchanged;
    }
  }

 private:
  struct Block {
    u64 start = 0;
    u64 end = 0;
    u64 moved_to = 0;
  };

  static void note_range(const Record& record, std::vector<Block>& ranges) {
    const auto add = [&](Address address, u64 length) {
      const u64 start = raw(address);
      if (length > 0 && start < kFirstFixedAddress)
        ranges.push_back({start, start + std::min(length, kFirstFixedAddress - start)});
    };
    if (record.type == RecordType::mmap || record.type == RecordType::mmap2) {
      const MmapRecord mmap = decode_mmap(record);
      if (!is_guest(mmap.mode)) add(mmap.start, harmless_length(mmap));
    } else if (record.type == RecordType::ksymbol) {
      const KsymbolRecord symbol = decode_ksymbol(record);
      add(symbol.start, symbol.length);
    }
  }

  void pack(std::vector<Block> ranges) {
    std::ranges::sort(ranges, {}, &Block::start);
    for (const Block& range : ranges) {
      if (blocks_.empty() || range.start > blocks_.back().end) blocks_.push_back(range);
      blocks_.back().end = std::max(blocks_.back().end, range.end);
    }
    u64 next = 0;
    for (Block& block : blocks_) {
      block.moved_to = std::max(next, base_for(block.start));
      next = block.moved_to + round_up(block.end - block.start, kBlockAlignment) + kBlockAlignment;
    }
  }

  /// A block's end counts as inside, since a call may return there.
  [[nodiscard]] Address moved(Address address) const {
    if (raw(address) >= kFirstFixedAddress || address == Address{}) return address;
    const auto next = std::ranges::upper_bound(blocks_, raw(address), {}, &Block::start);
    if (next == blocks_.begin() || raw(address) > (next - 1)->end) return Address{};
    return Address{(next - 1)->moved_to + (raw(address) - (next - 1)->start)};
  }

  void write_moved(ByteWriter& out, Words addresses) const {
    for (size_t index = 0; index < addresses.size(); ++index)
      out.write(moved(Address{addresses[index]}));
  }

  /// In order.
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<RecordEdit> hide_addresses(Session& session) {
  return std::make_unique<HiddenAddresses>(session);
}

}  // namespace reperf
