#include "reading/session/repairs/s390_translator.h"

#include "format/records/task_records.h"

namespace reperf {
const RecordedEvent& S390Translator::event() const {
  for (const RecordedEvent& event : recording_.events) {
    if (event.attr.config == kS390DiagnosticEvent) return event;
  }
  return recording_.events.front();
}

void S390Translator::translate(Bytes block, Cpu cpu, ByteWriter& out) const {
  const S390Block decoded = decode_s390_block(block, recording_.features.cpu_id, rule_);
  const RecordedEvent& owner = event();
  Sample sample;
  sample.time = decoded.time;
  sample.cpu = cpu;
  sample.id = owner.ids.empty() ? EventId{} : owner.ids[0];
  // The blocks do not say which interval the kernel chose for a frequency.
  sample.period = owner.attr.has(AttrFlag::freq) ? 1 : owner.attr.period;
  for (const S390Sample& entry : decoded.samples) {
    const auto process = processes_.find(entry.tid);
    sample.pid = process != processes_.end() ? process->second : Pid{raw(entry.tid)};
    sample.tid = entry.tid;
    sample.mode = entry.mode;
    sample.ip = entry.ip;
    owner.layout.encode(out, sample);
  }
  if (decoded.lost == 0) return;
  // Only the recorder's own totals have no time.
  sample.time = std::max(sample.time, Timestamp{1});
  ByteWriter trailer(out.order());
  owner.layout.encode_trailer(trailer, sample);
  encode_lost_samples(out, decoded.lost, trailer.bytes());
}

}  // namespace reperf
