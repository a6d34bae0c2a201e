#include "reading/samples/unwound_copy.h"

#include "format/files/decompression.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

void write_unwound_sample(SampleReader& reader, const Record& record, const SampleLayout& layout,
                          ByteWriter& out) {
  ByteWriter chain(record.order);
  chain.write_words(reader.whole().callchain);
  bool in_user = false;
  reader.for_each_frame([&](const Frame& frame) {
    if (!frame.unwound) return;
    if (!std::exchange(in_user, true)) chain.write(u64{PERF_CONTEXT_USER});
    chain.write(frame.address);
  });
  Sample sample = reader.whole();
  sample.callchain = Words(chain.bytes(), record.order);
  const size_t start = out.size();
  layout.encode(out, sample);
  out.patch(start + sizeof record.type, static_cast<u16>(record.misc | kChainOfKeptCopy));
}

}  // namespace

EventList without_stack_copies(const EventList& events) {
  EventList changed;
  for (const RecordedEvent& event : events) {
    EventAttr attr = event.attr;
    if (attr.samples(PERF_SAMPLE_STACK_USER)) {
      attr.sample_type &= ~u64{PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER};
      attr.sample_regs_user = 0;
      attr.set(AttrFlag::exclude_callchain_user, false);
    }
    changed.add({attr, event.name, event.ids});
  }
  return changed;
}

void write_unwound_records(Session& session, const EventList& events, RecordingWriter& writer) {
  // So many frames fit in a record beside anything else that it holds, and no copy has more.
  constexpr u32 kMostFrames = 4096;
  const SampleFilter everything;
  SampleReaders readers(session, everything, {.max_stack = kMostFrames});
  const ByteOrder order = session.recording().header.order;
  std::vector<ByteWriter> buffers(session.jobs(), ByteWriter(order));
  const auto convert = [&](std::span<const TimedRecord> records, unsigned worker) {
    SampleReader& reader = readers[worker];
    reader.start_run(Naming::on_request);
    for (const TimedRecord& timed : records) {
      const Record record = session.record(timed);
      const bool is_sample = record.type == RecordType::sample;
      // A sample of no known event might hold a copy too, and no reader can use it.
      if (is_compressed(record.type) ||
          (is_sample && (timed.event == nullptr || raw(timed.event->index) >= events.size())))
        continue;
      if (is_sample && timed.event->attr.samples(PERF_SAMPLE_STACK_USER)) {
        reader.seek(timed);
        write_unwound_sample(reader, record, events[timed.event->index].layout, buffers[worker]);
      } else {
        buffers[worker].append(record.bytes());
      }
    }
  };
  const auto flush = [&](unsigned worker) {
    writer.append(buffers[worker].bytes());
    buffers[worker] = ByteWriter(order);
  };
  session.visit_in_file_order({[] {}, convert, flush});
}

}  // namespace reperf
