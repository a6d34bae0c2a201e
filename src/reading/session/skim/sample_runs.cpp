#include "reading/session/skim/sample_runs.h"

#include "history/record_time.h"

namespace reperf {

void SampleRuns::reset(const EventList& events, ByteOrder order, std::span<const u8> of_vcpus) {
  events_ = &events;
  order_ = order;
  of_vcpus_ = of_vcpus;
  of_event_.resize(events.size());
  runs_.clear();
  counts_.clear();
  vcpus_.clear();
}

const SampleRun* SampleRuns::add_run(Bytes bytes, size_t room) {
  const auto first_count = static_cast<u32>(counts_.size());
  const auto first_vcpu = static_cast<u32>(vcpus_.size());
  u32* const of_event = of_event_.data();
  const u8* const of_vcpus = of_vcpus_.data();
  const char* const full = bytes.data() + std::min(room, bytes.size());
  Timestamp first = kEndOfTime.time;
  Timestamp last{};
  const size_t size = events_->for_each_plain_sample(
      bytes, order_, [&](const Record& record, const RecordedEvent& event, Timestamp time) {
        if (record.bytes().data() >= full || is_guest(record.mode()) || time < last ||
            time == kEndOfTime.time)
          return false;
        last = time;
        if (of_event[raw(event.index)]++ == 0) [[unlikely]] {
          first = std::min(first, time);
          counts_.push_back({event.index, 0});
        }
        if (of_vcpus[raw(event.index)] == 0) return true;
        const Tid tid = event.layout.tid_of(record);
        if (Tid& listed = listed_vcpus_[static_cast<u32>(tid) % listed_vcpus_.size()];
            listed != tid) [[unlikely]]
          vcpus_.push_back({event.layout.pid_of(record), listed = tid});
        return true;
      });
  if (size == 0) return nullptr;
  u32 samples = 0;
  for (EventCount& count : std::span(counts_).subspan(first_count))
    samples += count.samples = std::exchange(of_event[raw(count.event)], 0);
  for (const Task& vcpu : std::span(vcpus_).subspan(first_vcpu))
    listed_vcpus_[static_cast<u32>(vcpu.tid) % listed_vcpus_.size()] = {};
  return &runs_.emplace_back(SampleRun{bytes.data(), static_cast<u32>(size), samples, first, last,
                                       first_count, static_cast<u32>(counts_.size()), first_vcpu,
                                       static_cast<u32>(vcpus_.size())});
}

bool SampleRuns::seems_to_start_record(Bytes bytes) const {
  constexpr int kConvincingRecords = 6;
  for (int count = 0; count < kConvincingRecords; ++count) {
    const auto record = first_record(bytes, order_);
    if (!record) return count > 0 && bytes.size() < kMaxRecordSize;
    if (record->size() % sizeof(u64) != 0 || raw(record->type) >= kRecordTypeLimit ||
        record_type_name(record->type).empty())
      return false;
    bytes = bytes.subspan(record->size());
  }
  return true;
}

void SampleRuns::add_piece(Bytes bytes, size_t size, size_t room) {
  size_t offset = 0;
  while (!seems_to_start_record(bytes.subspan(offset))) {
    offset += sizeof(u64);
    if (offset >= std::min(size, kMaxRecordSize)) return;
  }
  while (offset < size) {
    const Bytes rest = bytes.subspan(offset);
    if (const SampleRun* run = add_run(rest, std::min(room, size - offset))) {
      offset += run->size;
    } else if (const auto other = first_record(rest, order_)) {
      offset += other->size();
    } else {
      return;
    }
  }
}

}  // namespace reperf
