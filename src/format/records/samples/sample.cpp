#include "format/records/samples/sample.h"

#include <algorithm>
#include <cassert>

namespace reperf {
namespace {

constexpr u64 kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr u64 kCommonFields = kTrailerFields | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR |
                              PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                              PERF_SAMPLE_RAW;

size_t time_words(u64 format) {
  return std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

size_t words_per_value(u64 format) {
  return 1 + std::popcount(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

bool is_group(u64 format) { return (format & PERF_FORMAT_GROUP) != 0; }

/// PERF_CONTEXT_USER_DEFERRED. It and the cookie end a chain.
constexpr auto kDeferralMarker = static_cast<u64>(-640);

void decode_callchain(ByteCursor& in, Sample& sample) {
  const Words chain = in.read_words(in.read<u64>());
  const bool deferred = chain.size() >= 2 && chain[chain.size() - 2] == kDeferralMarker;
  sample.callchain = deferred ? chain.first(chain.size() - 2) : chain;
  sample.deferral_cookie = deferred ? std::optional(chain[chain.size() - 1]) : std::nullopt;
}

Registers decode_registers(ByteCursor& in, u64 mask) {
  const auto abi = in.read<u64>();
  return {abi, mask, in.read_words(abi != 0 ? std::popcount(mask) : 0)};
}

void encode_registers(ByteWriter& out, const Registers& registers) {
  out.write(registers.abi);
  out.write_words(registers.values);
}

}  // namespace

CounterValues::CounterValues(ByteCursor& in, u64 read_format)
    : format_(read_format), count_(is_group(read_format) ? in.read<u64>() : 1) {
  // No record can hold more values than bytes; the clamp keeps the product from overflowing.
  const u64 plausible = std::min<u64>(count_, in.remaining() + 1);
  words_ = in.read_words(time_words(format_) + plausible * words_per_value(format_));
}

size_t CounterValues::size_for(u64 read_format, size_t events) {
  const size_t count_words = is_group(read_format) ? 1 : 0;
  return (count_words + time_words(read_format) + events * words_per_value(read_format)) *
         sizeof(u64);
}

CounterValue CounterValues::operator[](size_t index) const {
  assert(index < count_);
  const auto next_if = [&](size_t& word, u64 bit) {
    return (format_ & bit) != 0 ? words_[word++] : 0;
  };
  // A group has its times first; a single event has them after the value.
  const size_t times = time_words(format_);
  size_t time_word = is_group(format_) ? 0 : 1;
  const size_t value_word = is_group(format_) ? times + index * words_per_value(format_) : 0;
  size_t id_word = value_word + 1 + (is_group(format_) ? 0 : times);
  return {.value = words_[value_word],
          .enabled = next_if(time_word, PERF_FORMAT_TOTAL_TIME_ENABLED),
          .running = next_if(time_word, PERF_FORMAT_TOTAL_TIME_RUNNING),
          .id = EventId{next_if(id_word, PERF_FORMAT_ID)},
          .lost = next_if(id_word, PERF_FORMAT_LOST)};
}

void CounterValues::encode(ByteWriter& out) const {
  if (is_group(format_)) out.write(u64{count_});
  out.write_words(words_);
}

DeferredCallchain decode_deferred_callchain(const Record& record) {
  ByteCursor in = record.cursor();
  return {in.read<u64>(), in.read_words(in.read<u64>())};
}

SampleLayout::SampleLayout(const EventAttr& attr) : attr_(attr) {
  const auto place = [&](u64 bit) {
    if (!attr.samples(bit)) return -1;
    head_size_ += sizeof(u64);
    return static_cast<int>(head_size_ - sizeof(u64));
  };
  const int identifier_at = place(PERF_SAMPLE_IDENTIFIER);
  ip_at_ = place(PERF_SAMPLE_IP);
  pid_at_ = place(PERF_SAMPLE_TID);
  tid_at_ = pid_at_ < 0 ? -1 : pid_at_ + 4;
  time_at_ = place(PERF_SAMPLE_TIME);
  addr_at_ = place(PERF_SAMPLE_ADDR);
  const int id_at = place(PERF_SAMPLE_ID);
  stream_id_at_ = place(PERF_SAMPLE_STREAM_ID);
  cpu_at_ = place(PERF_SAMPLE_CPU);
  period_at_ = place(PERF_SAMPLE_PERIOD);
  if (identifier_at >= 0) {
    id_word_ = 0;
  } else if (id_at >= 0) {
    id_word_ = id_at / 8;
  }
  if (attr.has(AttrFlag::sample_id_all)) {
    trailer_size_ = std::popcount(attr.sample_type & kTrailerFields) * sizeof(u64);
  }
}

int SampleLayout::trailer_id_word() const {
  if (trailer_size_ == 0 || id_word_ < 0) return -1;
  if (attr_.samples(PERF_SAMPLE_IDENTIFIER)) return 1;
  return 1 + std::popcount(attr_.sample_type & (PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID));
}

void SampleLayout::decode_tail(const Record& record, Sample& sample) const {
  ByteCursor in = record.cursor();
  in.skip(head_size_);
  if (attr_.samples(PERF_SAMPLE_READ)) sample.counters = CounterValues(in, attr_.read_format);
  if (attr_.samples(PERF_SAMPLE_CALLCHAIN)) decode_callchain(in, sample);
  if (attr_.samples(PERF_SAMPLE_RAW)) sample.raw_data = in.take(in.read<u32>());
  if (attr_.samples(~kCommonFields)) decode_rare_fields(in, sample);
}

Bytes SampleLayout::find_raw_data(Record record) const {
  Sample sample;
  try {
    decode_tail(record, sample);
  } catch (const Malformed&) {
    return {};
  }
  return sample.raw_data;
}

void SampleLayout::decode_rare_fields(ByteCursor& in, Sample& sample) const {
  const auto word_if = [&](u64 bits) { return attr_.samples(bits) ? in.read<u64>() : 0; };
  if (attr_.samples(PERF_SAMPLE_BRANCH_STACK)) {
    const auto count = in.read<u64>();
    if ((attr_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) {
      sample.branch_hw_index = in.read<u64>();
    }
    sample.branches = in.read_words(count, kWordsPerBranch);
    sample.branches_are_calls = (attr_.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
    if ((attr_.branch_sample_type & kBranchCounters) != 0) {
      sample.branch_counters = in.read_words(count);
    }
  }
  if (attr_.samples(PERF_SAMPLE_REGS_USER)) {
    sample.user_regs = decode_registers(in, attr_.sample_regs_user);
  }
  if (attr_.samples(PERF_SAMPLE_STACK_USER)) {
    sample.user_stack = in.take(in.read<u64>());
    sample.user_stack_used =
        sample.user_stack.empty() ? 0 : std::min<u64>(in.read<u64>(), sample.user_stack.size());
  }
  sample.weight = word_if(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
  sample.data_src = word_if(PERF_SAMPLE_DATA_SRC);
  sample.transaction = word_if(PERF_SAMPLE_TRANSACTION);
  if (attr_.samples(PERF_SAMPLE_REGS_INTR)) {
    sample.interrupt_regs = decode_registers(in, attr_.sample_regs_intr);
  }
  sample.phys_addr = word_if(PERF_SAMPLE_PHYS_ADDR);
  sample.cgroup = word_if(PERF_SAMPLE_CGROUP);
  sample.data_page_size = word_if(PERF_SAMPLE_DATA_PAGE_SIZE);
  sample.code_page_size = word_if(PERF_SAMPLE_CODE_PAGE_SIZE);
  if (attr_.samples(PERF_SAMPLE_AUX)) sample.aux = in.take(in.read<u64>());
}

void SampleLayout::encode(ByteWriter& out, const Sample& sample) const {
  const auto write_if = [&](u64 bit, auto... values) {
    if (attr_.samples(bit)) out.write_all(values...);
  };
  encode_record(out, RecordType::sample, raw(sample.mode), [&] {
    write_if(PERF_SAMPLE_IDENTIFIER, sample.id);
    write_if(PERF_SAMPLE_IP, sample.ip);
    write_if(PERF_SAMPLE_TID, sample.pid, sample.tid);
    write_if(PERF_SAMPLE_TIME, sample.time);
    write_if(PERF_SAMPLE_ADDR, sample.addr);
    write_if(PERF_SAMPLE_ID, sample.id);
    write_if(PERF_SAMPLE_STREAM_ID, sample.stream_id);
    write_if(PERF_SAMPLE_CPU, sample.cpu, u32{0});
    write_if(PERF_SAMPLE_PERIOD, sample.period);
    encode_tail(out, sample);
  });
}

void SampleLayout::encode_tail(ByteWriter& out, const Sample& sample) const {
  const auto write_if = [&](u64 bits, u64 value) {
    if (attr_.samples(bits)) out.write(value);
  };
  if (attr_.samples(PERF_SAMPLE_READ)) sample.counters.encode(out);
  if (attr_.samples(PERF_SAMPLE_CALLCHAIN)) {
    out.write(u64{sample.callchain.size() + (sample.deferral_cookie ? 2 : 0)});
    out.write_words(sample.callchain);
    if (sample.deferral_cookie) out.write_all(kDeferralMarker, *sample.deferral_cookie);
  }
  if (attr_.samples(PERF_SAMPLE_RAW)) {
    const size_t padded = round_up(sample.raw_data.size() + sizeof(u32), 8) - sizeof(u32);
    out.write(static_cast<u32>(padded));
    out.append(sample.raw_data);
    out.pad(padded - sample.raw_data.size());
  }
  if (attr_.samples(PERF_SAMPLE_BRANCH_STACK)) {
    out.write(u64{sample.branches.size() / kWordsPerBranch});
    if ((attr_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) {
      out.write(sample.branch_hw_index);
    }
    out.write_words(sample.branches);
    if ((attr_.branch_sample_type & kBranchCounters) != 0) out.write_words(sample.branch_counters);
  }
  if (attr_.samples(PERF_SAMPLE_REGS_USER)) encode_registers(out, sample.user_regs);
  if (attr_.samples(PERF_SAMPLE_STACK_USER)) {
    out.write(u64{sample.user_stack.size()});
    out.append(sample.user_stack);
    if (!sample.user_stack.empty()) out.write(sample.user_stack_used);
  }
  write_if(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, sample.weight);
  write_if(PERF_SAMPLE_DATA_SRC, sample.data_src);
  write_if(PERF_SAMPLE_TRANSACTION, sample.transaction);
  if (attr_.samples(PERF_SAMPLE_REGS_INTR)) encode_registers(out, sample.interrupt_regs);
  write_if(PERF_SAMPLE_PHYS_ADDR, sample.phys_addr);
  write_if(PERF_SAMPLE_CGROUP, sample.cgroup);
  write_if(PERF_SAMPLE_DATA_PAGE_SIZE, sample.data_page_size);
  write_if(PERF_SAMPLE_CODE_PAGE_SIZE, sample.code_page_size);
  write_if(PERF_SAMPLE_AUX, sample.aux.size());
  if (attr_.samples(PERF_SAMPLE_AUX)) out.append(sample.aux);
}

Stamp SampleLayout::decode_trailer(const Record& record) const {
  Stamp stamp;
  if (trailer_size_ == 0) return stamp;
  if (record.body.size() < trailer_size_) throw_too_short(trailer_size_, record.body.size());
  ByteCursor in(record.body.last(trailer_size_), record.order);
  const auto read_if = [&]<class... T>(u64 bit, T&... fields) {
    if (attr_.samples(bit)) ((fields = in.read<T>()), ...);
  };
  u32 reserved = 0;
  read_if(PERF_SAMPLE_TID, stamp.pid, stamp.tid);
  read_if(PERF_SAMPLE_TIME, stamp.time);
  read_if(PERF_SAMPLE_ID, stamp.id);
  read_if(PERF_SAMPLE_STREAM_ID, stamp.stream_id);
  read_if(PERF_SAMPLE_CPU, stamp.cpu, reserved);
  read_if(PERF_SAMPLE_IDENTIFIER, stamp.id);
  return stamp;
}

void SampleLayout::encode_trailer(ByteWriter& out, const Stamp& stamp) const {
  if (trailer_size_ == 0) return;
  const auto write_if = [&](u64 bit, auto... values) {
    if (attr_.samples(bit)) out.write_all(values...);
  };
  write_if(PERF_SAMPLE_TID, stamp.pid, stamp.tid);
  write_if(PERF_SAMPLE_TIME, stamp.time);
  write_if(PERF_SAMPLE_ID, stamp.id);
  write_if(PERF_SAMPLE_STREAM_ID, stamp.stream_id);
  write_if(PERF_SAMPLE_CPU, stamp.cpu, u32{0});
  write_if(PERF_SAMPLE_IDENTIFIER, stamp.id);
}

}  // namespace reperf
