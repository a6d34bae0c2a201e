#include "capture/names/name_records.h"

#include <algorithm>

namespace reperf {
namespace {

bool bears_on_names(const Record& record) {
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2:
      return record.mode() == CpuMode::user && (record.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
    case RecordType::comm: return true;
    case RecordType::fork:
    case RecordType::exit: {
      const TaskRecord task = decode_task(record);
      return task.tid == main_thread(task.pid);
    }
    default: return false;
  }
}

}  // namespace

std::string select_name_records(Bytes records) {
  std::string selected;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (bears_on_names(record)) selected.append(as_text(record.bytes()));
  });
  return selected;
}

std::vector<std::pair<Timestamp, Record>> sort_by_time(Bytes records, const EventList& events) {
  std::vector<std::pair<Timestamp, Record>> timed;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    timed.emplace_back(events.stamp_of(record).time, record);
  });
  std::stable_sort(timed.begin(), timed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  return timed;
}

}  // namespace reperf
