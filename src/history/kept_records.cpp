#include "history/kept_records.h"

#include <cassert>

#include "base/strings/text.h"
#include "format/records/task_records.h"

namespace reperf {

void KeptRecords::add(const Record& record, RecordTime moment) {
  assert(record.order == ByteOrder::native);
  pending_.push_back({moment, std::string(as_text(record.bytes()))});
}

void KeptRecords::advance(RecordTime horizon) {
  std::sort(pending_.begin(), pending_.end(),
            [](const Pending& a, const Pending& b) { return a.moment < b.moment; });
  auto next = pending_.begin();
  for (; next != pending_.end() && next->moment < horizon; ++next) settle(next->record);
  pending_.erase(pending_.begin(), next);
}

void KeptRecords::settle(const std::string& bytes) {
  const Record record = Record::at(bytes.data(), ByteOrder::native);
  if (record.type == RecordType::auxtrace_info) {
    settled_[{record.type, Pid::none, 0}] = bytes;
  } else if (record.type == RecordType::cgroup) {
    settled_[{record.type, Pid::none, decode_cgroup(record).id}] = bytes;
  } else if (record.type == RecordType::ksymbol) {
    const KsymbolRecord symbol = decode_ksymbol(record);
    const Subject subject{record.type, Pid::none, raw(symbol.start)};
    settled_[subject] = bytes;
    if (symbol.removed) settled_.erase(subject);
  } else if (record.type == RecordType::mmap || record.type == RecordType::mmap2) {
    const MmapRecord mmap = decode_mmap(record);
    if (mmap.mode == CpuMode::kernel || mmap.mode == CpuMode::guest_kernel) {
      settled_[{record.type, mmap.pid, raw(mmap.start)}] = bytes;
    } else if (is_jitdump(mmap.path)) {
      jitdumps_[mmap.pid] = bytes;
    }
  }
}

void KeptRecords::keep_processes(const std::function<bool(Pid)>& exists) {
  std::erase_if(jitdumps_, [&](const auto& entry) { return !exists(entry.first); });
}

void KeptRecords::write_settled(ByteWriter& out, const std::function<bool(Pid)>& exists) const {
  for (const auto& [subject, record] : settled_) out.append(record);
  for (const auto& [pid, record] : jitdumps_) {
    if (exists(pid)) out.append(record);
  }
}

void KeptRecords::write_pending(ByteWriter& out) const {
  for (const Pending& pending : pending_) out.append(pending.record);
}

}  // namespace reperf
