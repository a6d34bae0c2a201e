#include "reading/samples/unwound_copy.h"

#include "format/files/sources/decompression.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

/// What one worker needs to write records again.
class RecordRewriting {
 public:
  RecordRewriting(SampleReader& reader, const EventList& events, const RecordEdits& edits)
      : reader_(reader),
        session_(reader.session()),
        events_(events),
        edits_(edits),
        out_(session_.recording().header.order),
        chain_(out_.order()),
        storage_(edits.size(), out_) {}

  void add(std::span<const TimedRecord> records) {
    reader_.start_run(Naming::on_request);
    for (const TimedRecord& timed : records) {
      const size_t start = out_.size();
      bool is_whole = false;
      session_.guarded(timed, [&] {
        const Record record = session_.record(timed);
        if (edit(timed, record) == Edited::unchanged) out_.append(record.bytes());
        is_whole = true;
      });
      if (!is_whole) out_.truncate(start);
    }
  }

  void flush(RecordingWriter& writer) {
    writer.append(out_.bytes());
    out_.truncate(0);
  }

 private:
  /// Writes the record if it has changed.
  Edited edit(const TimedRecord& timed, const Record& record) {
    // The copy's header describes the events.
    if (is_compressed(record.type) || record.type == RecordType::attr ||
        record.type == RecordType::tracing_data)
      return Edited::dropped;
    // Decompression leaves these of skipped tables, and perf 7 warns of each.
    if (record.type == RecordType::event_type && record.body.empty()) return Edited::dropped;
    if (record.type == RecordType::sample) return edit_sample(timed, record);
    if (edits_.empty()) return Edited::unchanged;
    if (record.type == RecordType::mmap || record.type == RecordType::mmap2)
      return edit_mapping(timed, record);
    for (const auto& each : edits_) {
      if (const Edited result = each->edit_other(record, out_); result != Edited::unchanged)
        return result;
    }
    return Edited::unchanged;
  }

  Edited edit_mapping(const TimedRecord& timed, const Record& record) {
    if (timed.event == nullptr) return Edited::dropped;
    MmapRecord mmap = decode_mmap(record);
    Edited result = Edited::unchanged;
    for (const auto& each : edits_)
      result = std::max(result, each->edit_mapping(session_, timed, mmap));
    if (result == Edited::changed)
      encode_mmap(out_, mmap, record.body.last(timed.event->layout.trailer_size()));
    return result;
  }

  Edited edit_sample(const TimedRecord& timed, const Record& record) {
    // A sample of no known event might hold a copy too, and no reader can use it.
    if (timed.event == nullptr || raw(timed.event->index) >= events_.size()) return Edited::dropped;
    const RecordedEvent& event = events_[timed.event->index];
    const u64 changed_fields = event.attr.sample_type ^ timed.event->attr.sample_type;
    if (changed_fields == 0 && edits_.empty()) return Edited::unchanged;
    reader_.seek(timed);
    Sample sample = reader_.whole();
    const bool unwinds = (changed_fields & PERF_SAMPLE_STACK_USER) != 0;
    if (unwinds) sample.callchain = unwound_chain();
    Edited result = changed_fields != 0 ? Edited::changed : Edited::unchanged;
    for (size_t index = 0; index < edits_.size(); ++index) {
      storage_[index].truncate(0);
      result = std::max(result, edits_[index]->edit_sample(timed, sample, storage_[index]));
    }
    if (result != Edited::changed) return result;
    const size_t start = out_.size();
    event.layout.encode(out_, sample);
    out_.patch(start + sizeof record.type,
               static_cast<u16>(record.misc | (unwinds ? kChainOfKeptCopy : 0)));
    return result;
  }

  Words unwound_chain() {
    chain_.truncate(0);
    chain_.write_words(reader_.whole().callchain);
    bool in_user = false;
    reader_.for_each_frame([&](const Frame& frame) {
      if (!frame.unwound) return;
      if (!std::exchange(in_user, true)) chain_.write(u64{PERF_CONTEXT_USER});
      chain_.write(frame.address);
    });
    return {chain_.bytes(), chain_.order()};
  }

  SampleReader& reader_;
  const Session& session_;
  const EventList& events_;
  const RecordEdits& edits_;
  ByteWriter out_;
  ByteWriter chain_;
  /// By edit.
  std::vector<ByteWriter> storage_;
};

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

void write_unwound_records(Session& session, const EventList& events, RecordingWriter& writer,
                           const RecordEdits& edits) {
  // So many frames fit in a record beside anything else that it holds, and no copy has more.
  constexpr u32 kMostFrames = 4096;
  const SampleFilter everything;
  SampleReaders readers(session, everything, {.max_stack = kMostFrames});
  std::deque<RecordRewriting> workers;
  for (unsigned worker = 0; worker < session.jobs(); ++worker)
    workers.emplace_back(readers[worker], events, edits);
  session.visit_in_file_order(
      {[] {},
       [&](std::span<const TimedRecord> records, unsigned worker) { workers[worker].add(records); },
       [&](unsigned worker) { workers[worker].flush(writer); }});
}

}  // namespace reperf
