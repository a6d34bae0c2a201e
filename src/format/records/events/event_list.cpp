#include "format/records/events/event_list.h"

#include <absl/container/flat_hash_map.h>

#include <cassert>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/events/event_names.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

/// Some kernels overstate the size of these records, so their trailer is not at the end.
Record with_true_size(Record record, size_t trailer_size) {
  ByteCursor in = record.cursor();
  if (record.type == RecordType::ksymbol) {
    in.skip(16);
    in.read_c_string();
  } else if (record.type == RecordType::bpf_event) {
    in.skip(16);
  } else if (record.type == RecordType::text_poke) {
    in.skip(sizeof(Address));
    const u64 old_length = in.read<u16>();
    in.skip(old_length + in.read<u16>());
  } else {
    return record;
  }
  const size_t size = round_up(record.body.size() - in.remaining(), 8) + trailer_size;
  record.body = record.body.first(std::min(size, record.body.size()));
  return record;
}

}  // namespace

struct EventList::IdTable : absl::flat_hash_map<EventId, EventIndex> {};

EventList::EventList() : ids_(std::make_unique<IdTable>()) {}
EventList::EventList(EventList&&) noexcept = default;
EventList& EventList::operator=(EventList&&) noexcept = default;
EventList::~EventList() = default;

void EventList::add(RecordedEvent event) {
  if (events_.size() == kMaxEvents) {
    throw Malformed(formatted("it has more than {} events", kMaxEvents));
  }
  event.index = EventIndex{static_cast<u32>(events_.size())};
  event.name = event.name.empty() ? derive_event_name(event.attr) : printable(event.name);
  event.embeds_sample = embeds_off_cpu_sample(event);
  timed_ =
      timed_ && event.attr.has(AttrFlag::sample_id_all) && event.attr.samples(PERF_SAMPLE_TIME);
  const std::vector<EventId> ids = std::exchange(event.ids, {});
  events_.push_back(std::move(event));
  const SampleLayout& layout = events_.back().layout;
  PlainLayout& plain = plain_layouts_.emplace_back();
  if (!has_stateful_tail(events_.back().attr) && layout.time_offset() >= 0 &&
      layout.id_word() == front().layout.id_word()) {
    plain = {static_cast<u32>(kRecordHeaderSize + layout.head_size()),
             static_cast<u32>(kRecordHeaderSize + layout.time_offset())};
  }
  for (const EventId id : ids) add_id(events_.back().index, id);
}

void EventList::add_id(EventIndex index, EventId id) {
  assert(raw(index) < events_.size());
  if (ids_->size() == kMaxIds) throw Malformed(formatted("it has more than {} event ids", kMaxIds));
  if (!ids_->emplace(id, index).second) return;
  events_[raw(index)].ids.push_back(id);
  constexpr u64 kMostBeforeFirst = 1024;
  constexpr u64 kMostNearby = 1 << 18;
  if (ids_->size() == 1) first_id_ = raw(id) - kMostBeforeFirst;
  const u64 distance = raw(id) - first_id_;
  if (distance >= kMostNearby) return;
  if (distance >= nearby_ids_.size()) nearby_ids_.resize(distance + 1);
  nearby_ids_[distance] = raw(index) + 1;
}

void EventList::rename(EventIndex index, std::string_view name) {
  RecordedEvent& event = events_[raw(index)];
  if (!name.empty()) event.name = printable(name);
  event.embeds_sample = embeds_off_cpu_sample(event);
}

const RecordedEvent* EventList::find(EventId id) const {
  const u64 distance = raw(id) - first_id_;
  if (distance < nearby_ids_.size() && nearby_ids_[distance] != 0)
    return &events_[nearby_ids_[distance] - 1];
  const auto found = ids_->find(id);
  if (found != ids_->end()) return &events_[raw(found->second)];
  // Records that the recorder made up have id 0.
  return id == EventId{} && !events_.empty() ? events_.data() : nullptr;
}

const RecordedEvent* EventList::of_sample(const Record& record) const {
  if (events_.empty()) return nullptr;
  const int word = front().layout.id_word();
  if (events_.size() == 1 || word < 0) return &front();
  ByteCursor in = record.cursor();
  in.skip(word * sizeof(u64));
  return find(in.read<EventId>());
}

const RecordedEvent& EventList::of_trailer(const Record& record) const {
  if (events_.empty()) throw Malformed("a record comes before any event is described");
  const int word = front().layout.trailer_id_word();
  const Bytes body = with_true_size(record, front().layout.trailer_size()).body;
  if (word < 0 || body.size() < word * sizeof(u64)) return front();
  const RecordedEvent* event =
      find(load<EventId>(body.last(word * sizeof(u64)).data(), record.order));
  return event != nullptr ? *event : front();
}

Stamp EventList::stamp_of(const Record& record) const {
  const SampleLayout& layout = of_trailer(record).layout;
  return layout.decode_trailer(with_true_size(record, layout.trailer_size()));
}

}  // namespace reperf
