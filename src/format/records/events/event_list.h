#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "format/records/samples/sample.h"

namespace reperf {

/// An event's position in its recording.
enum class EventIndex : u32 {};

/// Whether the event's samples need other records to be read: counter values (PERF_SAMPLE_READ) are
/// differences from the previous sample, and a deferred call chain comes in a later record.
inline bool has_stateful_tail(const EventAttr& attr) {
  return attr.samples(PERF_SAMPLE_READ) || attr.has(AttrFlag::defer_callchain);
}

struct RecordedEvent {
  RecordedEvent(const EventAttr& event_attr, std::string event_name, std::vector<EventId> event_ids)
      : attr(event_attr),
        layout(event_attr),
        name(std::move(event_name)),
        ids(std::move(event_ids)) {}

  EventAttr attr;
  SampleLayout layout;
  std::string name;
  std::vector<EventId> ids;
  EventIndex index{};
  /// Its samples' real fields are in their raw data: see `embeds_off_cpu_sample`.
  bool embeds_sample = false;

  [[nodiscard]] bool has_chains() const {
    return attr.samples(PERF_SAMPLE_CALLCHAIN) || embeds_sample;
  }
};

/// The events of a recording, and which of them each record belongs to. Any number of threads
/// may use the const members.
class EventList {
 public:
  static constexpr size_t kMaxEvents = 65536;
  static constexpr size_t kMaxIds = size_t{1} << 24;

  EventList();
  EventList(EventList&& other) noexcept;
  EventList& operator=(EventList&& other) noexcept;
  ~EventList();

  /// An event without a name gets one derived from its attribute.
  void add(RecordedEvent event);
  void add_id(EventIndex index, EventId id);
  void rename(EventIndex index, std::string_view name);

  [[nodiscard]] size_t size() const { return events_.size(); }
  [[nodiscard]] bool empty() const { return events_.empty(); }
  [[nodiscard]] auto begin() const { return events_.begin(); }
  [[nodiscard]] auto end() const { return events_.end(); }
  const RecordedEvent& operator[](EventIndex index) const { return events_[raw(index)]; }
  [[nodiscard]] const RecordedEvent& front() const { return events_.front(); }

  /// Whether every record carries a time. If not, only their order in the file counts.
  [[nodiscard]] bool timed() const { return timed_; }

  /// Whether any event asks for the records that this flag stands for.
  [[nodiscard]] bool tracks(AttrFlag flag) const {
    return std::any_of(begin(), end(),
                       [&](const RecordedEvent& event) { return event.attr.has(flag); });
  }
  /// Whether any event's samples hold one of these fields.
  [[nodiscard]] bool samples(u64 fields) const {
    return std::any_of(begin(), end(),
                       [&](const RecordedEvent& event) { return event.attr.samples(fields); });
  }

  [[nodiscard]] bool has_chains() const {
    return std::ranges::any_of(events_, &RecordedEvent::has_chains);
  }

  /// These give null for an id that no event has.
  [[nodiscard]] const RecordedEvent* find(EventId id) const;
  [[nodiscard]] const RecordedEvent* of_sample(const Record& record) const;

  /// The fast path, which nearly all records take. A sample is plain if it is complete, in native
  /// byte order, has a time and has no stateful tail. Calls `visit(record, event, time)` for the
  /// plain samples at the start of `bytes` until it returns false, and returns the bytes that it
  /// accepted.
  template <class Visit>
  size_t for_each_plain_sample(Bytes bytes, ByteOrder order, Visit visit) const;

  /// The event that wrote a kernel record other than a sample; the first if that is unknown.
  [[nodiscard]] const RecordedEvent& of_trailer(const Record& record) const;
  /// The trailer (sample_id) of a kernel record other than a sample.
  [[nodiscard]] Stamp stamp_of(const Record& record) const;

 private:
  struct IdTable;

  /// What the fast path needs of an event's samples. Both count bytes from the record's header.
  struct PlainLayout {
    /// The default exceeds every record, so samples that are not plain fail the size check.
    u32 least_size = ~u32{0};
    u32 time_offset = 0;
  };

  std::vector<RecordedEvent> events_;
  std::unique_ptr<IdTable> ids_;
  /// Maps `id - first_id_` to the event's index plus one, or to 0. The kernel hands ids out in
  /// sequence, so most are found here without hashing.
  std::vector<u32> nearby_ids_;
  u64 first_id_ = 0;
  /// By an event's index plus one. Entry 0 stands for unknown ids, and is never plain.
  std::vector<PlainLayout> plain_layouts_{1};
  bool timed_ = true;
};

template <class Visit>
[[gnu::always_inline]] inline size_t EventList::for_each_plain_sample(Bytes bytes, ByteOrder order,
                                                                      Visit visit) const {
  // Each header tells where the next one is, so the walk would otherwise wait for memory at each.
  constexpr size_t kPrefetchDistance = 2 * kKiB;
  constexpr size_t kRecordsAhead = 6;
  constexpr size_t kCacheLine = 64;
  constexpr ByteOrder kNative = ByteOrder::native;
  if (events_.empty() || !timed_ || order != kNative) return 0;
  const bool by_id = events_.size() > 1 && front().layout.id_word() >= 0;
  // In locals, since the compiler must assume that `visit` changes the members.
  const size_t id_offset = by_id ? kRecordHeaderSize + front().layout.id_word() * sizeof(u64) : 0;
  const u64 first_id = first_id_;
  const std::span<const u32> nearby_ids = nearby_ids_;
  const PlainLayout* const layouts = plain_layouts_.data();
  const RecordedEvent* const events = events_.data();

  const char* at = bytes.data();
  for (size_t left = bytes.size(); left >= id_offset + sizeof(u64);) {
    if (load<RecordType>(at, kNative) != RecordType::sample) break;
    u32 number = 1;
    if (by_id) {
      const u64 nearby = load<u64>(at + id_offset, kNative) - first_id;
      if (nearby >= nearby_ids.size()) break;
      number = nearby_ids[nearby];
    }
    const size_t size = Record::size_at(at, kNative);
    const PlainLayout layout = layouts[number];
    if (size < layout.least_size || size > left) break;
    // Large samples hold stack copies, which are all of one size.
    const size_t distance = size < kPrefetchDistance / 2 ? kPrefetchDistance : kRecordsAhead * size;
    if (left > distance + kCacheLine) {
      __builtin_prefetch(at + distance);
      __builtin_prefetch(at + distance + kCacheLine);
    }
    const auto time = load<Timestamp>(at + layout.time_offset, kNative);
    if (!visit(Record::at(at, size, kNative), events[number - 1], time)) break;
    at += size;
    left -= size;
  }
  return at - bytes.data();
}

}  // namespace reperf
