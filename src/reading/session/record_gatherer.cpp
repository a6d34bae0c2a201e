#include "reading/session/record_gatherer.h"

namespace reperf {
namespace {

/// The bytes of the first parts that one read can fetch.
size_t adjoining_size(std::span<const Slice::Part> parts) {
  size_t size = 0;
  for (const Slice::Part& part : parts) {
    const Segment& first = *parts[0].segment;
    const Segment& next = *part.segment;
    const bool adjoins = first.spilled ? next.spilled == *first.spilled + size
                                       : !next.spilled && next.position == first.position + size;
    if (next.data || !adjoins) break;
    size += part.segment->size;
  }
  return size;
}

}  // namespace

std::optional<TimedRecord> RecordGatherer::interpret(const Record& record, Position position,
                                                     Selection selection) const {
  const EventList& events = recording_.events;
  const auto timed = [&](const RecordedEvent* event, Timestamp time) {
    return TimedRecord({ordering_time(events, time), position}, record.bytes().data(), event);
  };
  try {
    if (record.type == RecordType::sample) [[likely]] {
      const RecordedEvent* event = events.of_sample(record);
      if (event != nullptr && record.body.size() >= event->layout.head_size())
        return timed(event, event->layout.time_of(record));
    } else if (selection != Selection::samples && record.from_kernel() &&
               !record_type_name(record.type).empty()) {
      return timed(&events.of_trailer(record), events.stamp_of(record).time);
    }
  } catch (const Malformed&) {
    // The skim has reported it.
  }
  const bool wants_all =
      selection == Selection::all_records || selection == Selection::all_counters;
  return wants_all ? std::optional(timed(nullptr, Timestamp{})) : std::nullopt;
}

void RecordGatherer::gather(const Segment& segment, Selection selection,
                            Workspace& workspace) const {
  const Slice::Part whole{&segment, {}};
  gather({&whole, 1}, kEndOfTime, selection, workspace);
}

void RecordGatherer::gather(std::span<const Slice::Part> parts, RecordTime until,
                            Selection selection, Workspace& workspace) const {
  size_t size = 0;
  for (const Slice::Part& part : parts) {
    if (part.segment->spilled || (part.segment->is_in_file() && !access_.is_mapped()))
      size += part.segment->size;
  }
  workspace.records.clear();
  if (workspace.bytes.size() < size) workspace.bytes.resize(size);
  std::span<char> room = workspace.bytes;
  Bytes ahead;
  for (; !parts.empty(); parts = parts.subspan(1)) {
    const Segment& segment = *parts[0].segment;
    if (segment.data) {
      ahead = {segment.data.get(), segment.size};
    } else if (!segment.spilled && access_.is_mapped()) {
      ahead = access_.read(segment.position, segment.size, nullptr);
      if (parts.size() > 1 && parts[1].segment->is_in_file())
        access_.prefetch(parts[1].segment->position, parts[1].segment->size);
    } else if (ahead.empty()) {
      const std::span<char> run = room.first(adjoining_size(parts));
      segment.spilled ? spool_.value().read(*segment.spilled, run)
                      : recording_.source->reread(segment.position, run);
      ahead = run;
      room = room.subspan(run.size());
    }
    gather_bytes(segment, ahead.first(segment.size), {parts[0].from, until}, selection,
                 workspace.records);
    ahead = ahead.subspan(segment.size);
  }
  if (!index_.sample_switch || selection == Selection::all_records) return;
  const SampleSwitch& sample_switch = *index_.sample_switch;
  std::erase_if(workspace.records, [&](const TimedRecord& timed) {
    return record(timed).type == RecordType::sample && !sample_switch.shows(timed.moment);
  });
}

void RecordGatherer::gather_bytes(const Segment& segment, Bytes bytes, Interval wanted,
                                  Selection selection, std::vector<TimedRecord>& records) const {
  CounterReadings counters = segment.counters ? *segment.counters : CounterReadings();
  size_t offset = 0;
  while (true) {
    offset += gather_plain_samples(bytes.subspan(offset), segment.position + offset, wanted,
                                   segment.is_in_order, records);
    const auto record = first_record(bytes.subspan(offset), recording_.header.order);
    if (!record) return;
    auto timed = interpret(*record, segment.position + offset, selection);
    offset += record->size();
    if (timed && record->type == RecordType::lost && selection == Selection::losses_first)
      backdate_loss(*timed, bytes.subspan(offset));
    if (!timed) continue;
    if (selection != Selection::all_records && record->type == RecordType::sample &&
        timed->event != nullptr && carries_counters(timed->event->attr)) {
      gather_counters(*timed, wanted, counters, records);
    } else if (wanted.contains(timed->moment)) {
      records.push_back(*timed);
    }
  }
}

void RecordGatherer::backdate_loss(TimedRecord& loss, Bytes following) const {
  const auto next = first_record(following, recording_.header.order);
  const auto bringer = next ? interpret(*next, {}, Selection::kernel_records) : std::nullopt;
  if (!bringer || bringer->moment.time == Timestamp{}) return;
  index_.guarded(loss, record(loss), [&] {
    const EventList& events = recording_.events;
    const Cpu cpu = next->type == RecordType::sample ? bringer->event->layout.cpu_of(*next)
                                                     : events.stamp_of(*next).cpu;
    // One without an id is a recorder's own.
    if (record(loss).cursor().read<EventId>() != EventId{} &&
        events.stamp_of(record(loss)).cpu == cpu)
      loss.moment.time = std::min(loss.moment.time, bringer->moment.time);
  });
}

size_t RecordGatherer::gather_plain_samples(Bytes bytes, Position position, Interval wanted,
                                            bool is_in_order,
                                            std::vector<TimedRecord>& records) const {
  bool is_past = false;
  const size_t size = recording_.events.for_each_plain_sample(
      bytes, recording_.header.order,
      [&](const Record& record, const RecordedEvent& event, Timestamp time) {
        const char* const start = record.bytes().data();
        const RecordTime moment{time, position + (start - bytes.data())};
        // The times alone nearly always settle it.
        if (time <= wanted.from.time || time >= wanted.until.time) {
          if (time == kEndOfTime.time) return false;
          is_past = is_in_order && time > wanted.until.time;
          if (is_past) return false;
          if (!wanted.contains(moment)) return true;
        }
        records.emplace_back(moment, start, &event);
        return true;
      });
  return is_past ? bytes.size() : size;
}

void RecordGatherer::gather_counters(const TimedRecord& timed, Interval wanted,
                                     CounterReadings& counters,
                                     std::vector<TimedRecord>& records) const {
  index_.guarded(timed, record(timed), [&] {
    for_each_counter(*timed.event, record(timed), [&](CounterKey key, u64 total) {
      const RecordedEvent* member = recording_.events.find(key.first);
      const u64 before = std::exchange(counters[key], total);
      if (member == nullptr || total <= before || !wanted.contains(timed.moment)) return;
      TimedRecord& counted = records.emplace_back(timed);
      counted.counted_event = member;
      counted.growth = total - before;
    });
  });
}

}  // namespace reperf
