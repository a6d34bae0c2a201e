#include "capture/sampling/thread_counts.h"

#include "capture/counting/counters.h"

namespace reperf {

ThreadCounts::ThreadCounts(const EventGrid& grid, const EventList& events,
                           const OpenOptions& opening, unsigned jobs)
    : grid_(grid),
      events_(events),
      uninherited_(EventSpecs(1, user_dummy_event()), {Cpu::any}, grid.threads(), jobs) {
  open_grid(uninherited_, opening);
}

DrainWrapper ThreadCounts::watch_drains() {
  return [this](std::string& records, const std::function<void()>& drain) {
    const size_t before = records.size();
    drain();
    for_each_record(Bytes(records).subspan(before), ByteOrder::native,
                    [this](const Record& record, size_t) {
                      if (record.type == RecordType::read) note_reported(record);
                    });
  };
}

void ThreadCounts::note_reported(const Record& record) {
  ByteCursor in = record.cursor();
  in.skip(sizeof(Pid) + sizeof(Tid));
  const CounterValue counter = CounterValues(in, events_.of_trailer(record).attr.read_format)[0];
  const std::scoped_lock lock(mutex_);
  CounterValue& sum = reported_[counter.id];
  sum.value += counter.value;
  sum.enabled += counter.enabled;
  sum.running += counter.running;
}

void ThreadCounts::write_rest(ByteWriter& out, Timestamp now) {
  const std::scoped_lock lock(mutex_);
  for (size_t at = 0; at < grid_.size(); ++at) {
    const Cell cell = grid_.cell(at);
    const EventAttr& attr = grid_.events()[cell.event].attr;
    if (grid_.fd(at) < 0 || !attr.has(AttrFlag::inherit_stat)) continue;
    const auto total = read_counter(grid_.fd(at), attr.read_format);
    if (!total) continue;
    const CounterValue& sum = reported_[total->id];
    const auto rest = [](u64 whole, u64 part) { return whole - std::min(whole, part); };
    const Task thread = grid_.threads()[cell.thread];
    encode_record(out, RecordType::read, 0, [&] {
      out.write_all(thread.pid, thread.tid, rest(total->value, sum.value),
                    rest(total->enabled, sum.enabled), rest(total->running, sum.running),
                    total->id);
      if ((attr.read_format & PERF_FORMAT_LOST) != 0) out.write(total->lost);
      events_[EventIndex{static_cast<u32>(cell.event)}].layout.encode_trailer(
          out, {thread.pid, thread.tid, now, total->id, {}, grid_.cpus()[cell.cpu]});
    });
  }
}

}  // namespace reperf
