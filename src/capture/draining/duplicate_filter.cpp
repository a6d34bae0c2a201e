#include "capture/draining/duplicate_filter.h"

#include "capture/draining/native_records.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {

void DuplicateFilter::remove_duplicates(std::string& records) {
  erase_records_if(records, [&](const Record& record, size_t) { return is_duplicate(record); });
  for (const Tid tid : exited_before_) chosen_.erase(tid);
  exited_before_ = std::exchange(exited_, {});
}

bool DuplicateFilter::is_duplicate(const Record& record) {
  Sample head;
  if (record.type == RecordType::sample) {
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr) return false;
    event->layout.decode_head(record, head);
    if (head.ip == address_of(Mark::unsampled_kernel)) return false;
  } else if (record.type == RecordType::lost) {
    return false;
  } else {
    static_cast<Stamp&>(head) = events_.stamp_of(record);
  }
  const auto role = roles_.find(head.id);
  if (role == roles_.end() || head.tid == Tid::none) return false;
  if (record.type == RecordType::exit) exited_.push_back(head.tid);
  return chosen_[head.tid].try_emplace(role->second, head.id).first->second != head.id;
}

}  // namespace reperf
