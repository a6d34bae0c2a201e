#pragma once

#include <memory>
#include <string>
#include <vector>

#include <algorithm>
#include "format/sample.h"

namespace reperf {

/// An event's position in its recording.
enum class EventIndex : u32 {};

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

  /// These give null for an id that no event has.
  [[nodiscard]] const RecordedEvent* find(EventId id) const;
  [[nodiscard]] const RecordedEvent* of_sample(const Record& record) const {
    const RecordedEvent* event = find_quickly(record);
    return event != nullptr ? event : find_by_sample_id(record);
  }
  /// The same for most samples, and null for the rest. It never throws.
  [[nodiscard]] const RecordedEvent* find_quickly(const Record& record) const {
    if (events_.size() == 1) return events_.data();
    if (id_end_ > 0 && id_end_ <= record.body.size()) [[likely]] {
      const u64 distance = load<u64>(&record.body[id_end_ - sizeof(u64)], record.order) - first_id_;
      if (distance < nearby_ids_.size() && nearby_ids_[distance] != 0)
        return &events_[nearby_ids_[distance] - 1];
    }
    return nullptr;
  }

  /// The event that wrote a kernel record other than a sample; the first if that is unknown.
  [[nodiscard]] const RecordedEvent& of_trailer(const Record& record) const;
  /// The trailer of a kernel record other than a sample.
  [[nodiscard]] Stamp stamp_of(const Record& record) const;

 private:
  struct IdTable;

  [[nodiscard]] const RecordedEvent* find_by_sample_id(const Record& record) const;

  std::vector<RecordedEvent> events_;
  std::unique_ptr<IdTable> ids_;
  /// The kernel hands ids out in sequence, so most are found here without hashing: by distance from
  /// about the first, the event's index plus one.
  std::vector<u32> nearby_ids_;
  u64 first_id_ = 0;
  /// Where the id ends in a sample; 0 if it has none.
  size_t id_end_ = 0;
  bool timed_ = true;
};

}  // namespace reperf
