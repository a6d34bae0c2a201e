#include "format/files/metadata_records.h"

#include "base/strings/formatted.h"
#include "format/records/events/event_names.h"
#include "format/records/stat_records.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {
namespace {

void absorb_attr(const Record& record, EventList& events) {
  ByteCursor in = record.cursor();
  ByteCursor start = in;
  start.skip(sizeof(u32));
  const u32 size = std::max(start.read<u32>(), EventAttr::kFirstSize);
  const EventAttr attr = decode_attr(in.take(size), record.order);
  events.add(RecordedEvent(attr, "", {}));
  for (const EventIndex index{static_cast<u32>(events.size() - 1)};
       in.remaining() >= sizeof(EventId);)
    events.add_id(index, in.read<EventId>());
}

void absorb_feature(const Record& record, Recording& recording) {
  ByteCursor in = record.cursor();
  const auto number = in.read<u64>();
  // The features end with an empty one whose number differs from version to version.
  if (in.remaining() == 0 &&
      (number >= FeatureSet().size() || !feature_is_flag(Feature{static_cast<u32>(number)})))
    return;
  if (number >= FeatureSet().size()) {
    ++recording.unknown_features;
    return;
  }
  const Feature feature{static_cast<u32>(number)};
  const Bytes section = in.take_rest();
  recording.add_feature(feature, section);
  recording.raw_features.add(feature, section);
}

void absorb_event_update(const Record& record, EventList& events) {
  const EventUpdate update = decode_event_update(record);
  const RecordedEvent* event = events.find(update.id);
  if (event != nullptr && update.name) events.rename(event->index, *update.name);
}

}  // namespace

bool is_metadata(RecordType type) {
  return type == RecordType::attr || type == RecordType::event_type ||
         type == RecordType::tracing_data || type == RecordType::build_id ||
         type == RecordType::feature || type == RecordType::event_update;
}

void absorb_metadata(const Record& record, Bytes payload, Recording& recording) {
  switch (record.type) {
    case RecordType::attr: absorb_attr(record, recording.events); break;
    case RecordType::feature: absorb_feature(record, recording); break;
    case RecordType::event_update: absorb_event_update(record, recording.events); break;
    case RecordType::build_id:
      recording.features.add_build_id(decode_build_id_entry(record));
      break;
    case RecordType::tracing_data:
      // simpleperf puts it inside the record.
      recording.add_feature(Feature::tracing_data,
                            payload.empty() && record.body.size() > sizeof(u64)
                                ? record.body.subspan(sizeof(u32))
                                : payload);
      name_tracepoints(recording);
      break;
    default: break;
  }
}

std::string take_bytes(RecordSource& source, u64 size) {
  // Grown as the bytes arrive, since the size may be false.
  std::string taken;
  while (taken.size() < size) {
    const Bytes bytes = source.peek().bytes;
    if (bytes.empty()) break;
    const size_t step = std::min<u64>(bytes.size(), size - taken.size());
    taken.append(bytes.data(), step);
    source.consume(step);
  }
  return taken;
}

std::string take_payload(RecordSource& source, u64 size) {
  if (size > kMaxSectionSize) throw Malformed(formatted("its tracing data claims {} bytes", size));
  std::string payload = take_bytes(source, size);
  if (payload.size() < size) throw Malformed("it ends inside its tracing data");
  return payload;
}

void name_tracepoints(Recording& recording) {
  const auto lacks_name = [](const RecordedEvent& event) {
    return event.attr.type == PERF_TYPE_TRACEPOINT && event.name == derive_event_name(event.attr);
  };
  if (recording.features.tracing_data.empty() ||
      std::none_of(recording.events.begin(), recording.events.end(), lacks_name))
    return;
  const TracepointCatalog tracepoints(recording.features.tracing_data);
  for (const RecordedEvent& event : recording.events) {
    const TracepointFormat* format =
        lacks_name(event) ? tracepoints.find(event.attr.config) : nullptr;
    if (format != nullptr) recording.events.rename(event.index, format->full_name());
  }
}

}  // namespace reperf
