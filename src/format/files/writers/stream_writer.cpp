#include "format/files/writers/stream_writer.h"

#include "base/strings/formatted.h"
#include "format/files/name_notes.h"
#include "format/records/record.h"
#include "format/records/stat_records.h"

namespace reperf {
namespace {

/// An empty feature of this number tells perf 6.1 that no more follow.
constexpr u64 kEndOfFeatures = raw(Feature::pmu_caps) + 1;

void encode_feature_record(ByteWriter& out, u64 number, Bytes section) {
  encode_record(out, RecordType::feature, 0, [&] {
    out.write(number);
    out.append(section);
  });
}

}  // namespace

StreamWriter::StreamWriter(int fd, std::string name, const EventList& events, const Features& known,
                           ByteOrder order)
    : fd_(fd), name_(std::move(name)), order_(order) {
  ByteWriter out(order);
  encode_file_header(out, {.order = order, .piped = true});
  for (const RecordedEvent& event : events) {
    if (kRecordHeaderSize + event.attr.size + event.ids.size() * sizeof(EventId) > kMaxRecordSize) {
      throw Error(
          formatted("a pipe cannot describe {} descriptors for one event", event.ids.size()),
          "Record into a file, or use -a.");
    }
    encode_record(out, RecordType::attr, 0, [&] {
      encode_attr(out, event.attr);
      for (const EventId id : event.ids) out.write(id);
    });
  }
  for (u32 bit = raw(Feature::hostname); bit < known.present.size(); ++bit) {
    // The index of AUX data holds file offsets, which a stream's reader has no use for.
    if (!known.present[bit] || Feature{bit} == Feature::auxtrace) continue;
    ByteWriter section(order);
    encode_feature(Feature{bit}, section, known, events);
    // perf stops reading a stream at a feature that it does not know.
    if (bit < kEndOfFeatures && section.size() + 2 * sizeof(u64) <= kMaxRecordSize) {
      encode_feature_record(out, bit, section.bytes());
    } else {
      left_out_.push_back(Feature{bit});
    }
  }
  encode_feature_record(out, kEndOfFeatures, {});

  if (known.has(Feature::tracing_data)) {
    const u64 size = round_up(known.tracing_data.size(), sizeof(u64));
    encode_record(out, RecordType::tracing_data, 0,
                  [&] { out.write_all(static_cast<u32>(size), u32{0}); });
    out.append(known.tracing_data);
    out.pad(size - known.tracing_data.size());
  }
  for (const RecordedEvent& event : events) {
    if (!event.ids.empty()) encode_event_update(out, {.id = event.ids[0], .name = event.name});
  }
  for (const BuildIdEntry& entry : known.build_ids) encode_build_id_record(out, entry);
  append(out.bytes());
}

void StreamWriter::append(Bytes records) {
  if (const int error = write_all(fd_, records)) throw write_failure(name_, error);
  size_ += records.size();
}

void StreamWriter::commit() { append(marker_record(RecordType::finished_round, order_)); }

}  // namespace reperf
