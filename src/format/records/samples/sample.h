#pragma once

#include <optional>

#include "format/records/events/event_attr.h"
#include "format/records/record.h"

// A PERF_RECORD_SAMPLE holds only the fields that its event's sample_type asks for, in a fixed
// order:
//
//   header | head: id, ip, pid, tid, time, cpu, period... | tail: counters, chain, raw data...
//
// The head's fields have fixed sizes, so SampleLayout works out their offsets once for each event,
// and filters read them directly. The tail's lengths vary, so it is decoded in sequence, and only
// for samples that need it. With sample_id_all, other kernel records end in a trailer that repeats
// some fields of the head.

namespace reperf {

/// The task, time, event and CPU of a record: the kernel's sample_id. Samples have it in their
/// head, and other kernel records in their trailer.
struct Stamp {
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  Timestamp time{};
  EventId id{};
  EventId stream_id{};
  Cpu cpu = Cpu::any;

  bool operator==(const Stamp&) const = default;
};

/// One counter's value, from a sample or from read().
struct CounterValue {
  u64 value = 0;
  u64 enabled = 0;
  u64 running = 0;
  EventId id{};
  u64 lost = 0;

  bool operator==(const CounterValue&) const = default;
};

/// The values of one event, or of a whole group, laid out as `read_format` says.
class CounterValues {
 public:
  CounterValues() = default;
  CounterValues(ByteCursor& in, u64 read_format);

  /// The bytes that read() needs for this many events.
  static size_t size_for(u64 read_format, size_t events);

  [[nodiscard]] size_t size() const { return count_; }
  CounterValue operator[](size_t index) const;
  void encode(ByteWriter& out) const;

 private:
  Words words_;
  u64 format_ = 0;
  size_t count_ = 0;
};

struct Registers {
  /// PERF_SAMPLE_REGS_ABI_*; no values follow if it is 0.
  u64 abi = 0;
  /// A value for each bit of the mask.
  u64 mask = 0;
  Words values;
};

constexpr size_t kWordsPerBranch = 3;

/// Whether an entry of a call chain is a PERF_CONTEXT_* marker, which gives the mode of the
/// addresses after it.
constexpr bool is_context_marker(u64 entry) { return entry >= u64{PERF_CONTEXT_MAX}; }

/// The mode of the addresses after a marker; nothing for one that the kernel never writes.
constexpr std::optional<CpuMode> mode_after_marker(u64 marker) {
  switch (marker) {
    case u64{PERF_CONTEXT_KERNEL}: return CpuMode::kernel;
    case u64{PERF_CONTEXT_USER}: return CpuMode::user;
    case u64{PERF_CONTEXT_HV}: return CpuMode::hypervisor;
    case u64{PERF_CONTEXT_GUEST}:
    case u64{PERF_CONTEXT_GUEST_KERNEL}: return CpuMode::guest_kernel;
    case u64{PERF_CONTEXT_GUEST_USER}: return CpuMode::guest_user;
    default: return std::nullopt;
  }
}

/// Tracepoints always fire in the host, though arm64 marks some as the guest's.
inline bool is_guest_sample(CpuMode mode, const EventAttr& attr) {
  return is_guest(mode) && attr.type != PERF_TYPE_TRACEPOINT;
}

/// A decoded sample. Its arrays point into the record.
struct Sample : Stamp {
  CpuMode mode = CpuMode::unknown;
  Address ip{};
  Address addr{};
  u64 period = 0;

  CounterValues counters;
  Words callchain;
  /// Set if the kernel deferred the user part of the chain to the PERF_RECORD_CALLCHAIN_DEFERRED
  /// with this cookie.
  std::optional<u64> deferral_cookie;
  /// The deferred part, which the reader fills in. The decoder leaves it empty.
  Words deferred_callchain;
  Bytes raw_data;
  u64 branch_hw_index = 0;
  /// Source, target and flags of each branch.
  Words branches;
  Words branch_counters;
  /// The branches form a call stack (PERF_SAMPLE_BRANCH_CALL_STACK).
  bool branches_are_calls = false;
  Registers user_regs;
  Bytes user_stack;
  u64 user_stack_used = 0;
  u64 weight = 0;
  u64 data_src = 0;
  u64 transaction = 0;
  Registers interrupt_regs;
  u64 phys_addr = 0;
  u64 cgroup = 0;
  u64 data_page_size = 0;
  u64 code_page_size = 0;
  Bytes aux;
};

/// The user part of the call chains with this cookie.
struct DeferredCallchain {
  u64 cookie;
  Words addresses;
};
DeferredCallchain decode_deferred_callchain(const Record& record);

/// Where an event's fields lie in its records, worked out once.
class SampleLayout {
 public:
  explicit SampleLayout(const EventAttr& attr);

  /// The word of a sample that holds its id, or -1.
  [[nodiscard]] int id_word() const { return id_word_; }
  /// The word of a trailer that holds its id, counting the last as 1; or -1.
  [[nodiscard]] int trailer_id_word() const;
  [[nodiscard]] size_t trailer_size() const { return trailer_size_; }
  [[nodiscard]] size_t head_size() const { return head_size_; }
  /// Where the time lies in a sample's body, or -1.
  [[nodiscard]] int time_offset() const { return time_at_; }

  /// The caller has checked that the body holds `head_size()` bytes.
  [[nodiscard]] Timestamp time_of(const Record& sample) const {
    return field<Timestamp>(sample, time_at_, Timestamp{});
  }

  [[nodiscard]] Address ip_of(const Record& sample) const {
    return field(sample, ip_at_, Address{});
  }
  [[nodiscard]] Pid pid_of(const Record& sample) const { return field(sample, pid_at_, Pid::none); }
  [[nodiscard]] Tid tid_of(const Record& sample) const { return field(sample, tid_at_, Tid::none); }
  [[nodiscard]] Cpu cpu_of(const Record& sample) const { return field(sample, cpu_at_, Cpu::any); }

  /// A tracepoint's data; as much of it as there is, if the sample is corrupt.
  [[nodiscard]] Bytes raw_data_of(const Record& sample) const {
    if (attr_.samples(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN)) return find_raw_data(sample);
    return sample.body.subspan(std::min(sample.body.size(), head_size_ + sizeof(u32)));
  }

  /// Decodes the fields at fixed places, which are all that filters need.
  [[gnu::always_inline]] void decode_head(const Record& record, Sample& sample) const {
    if (record.body.size() < head_size_) [[unlikely]] {
      throw_too_short(head_size_, record.body.size());
    }
    record.order == ByteOrder::native ? decode_head_in<ByteOrder::native>(record, sample)
                                      : decode_head_in<kForeignOrder>(record, sample);
  }

  /// Decodes the rest, after `decode_head`.
  void decode_tail(const Record& record, Sample& sample) const;
  void encode(ByteWriter& out, const Sample& sample) const;

  [[nodiscard]] Stamp decode_trailer(const Record& record) const;
  void encode_trailer(ByteWriter& out, const Stamp& stamp) const;

 private:
  template <class T>
  static T field(const Record& record, int offset, T absent) {
    return offset < 0 ? absent : load<T>(record.body.data() + offset, record.order);
  }

  /// With the byte order as a constant, no field has to test it.
  template <ByteOrder kOrder>
  [[gnu::always_inline]] void decode_head_in(Record record, Sample& sample) const {
    record.order = kOrder;
    sample.mode = record.mode();
    sample.ip = field(record, ip_at_, Address{});
    sample.pid = field(record, pid_at_, Pid::none);
    sample.tid = field(record, tid_at_, Tid::none);
    sample.time = time_of(record);
    sample.addr = field(record, addr_at_, Address{});
    sample.id = field(record, id_word_ * 8, EventId{});
    sample.stream_id = field(record, stream_id_at_, EventId{});
    sample.cpu = field(record, cpu_at_, Cpu::any);
    sample.period = field(record, period_at_, attr_.period);
  }

  /// By value, so that a caller's record can stay in registers.
  [[nodiscard]] Bytes find_raw_data(Record record) const;
  void decode_rare_fields(ByteCursor& in, Sample& sample) const;
  void encode_tail(ByteWriter& out, const Sample& sample) const;

  EventAttr attr_;
  int id_word_ = -1;
  int ip_at_ = -1;
  int pid_at_ = -1;
  int tid_at_ = -1;
  int time_at_ = -1;
  int addr_at_ = -1;
  int stream_id_at_ = -1;
  int cpu_at_ = -1;
  int period_at_ = -1;
  size_t head_size_ = 0;
  size_t trailer_size_ = 0;
};

}  // namespace reperf
