#include "capture/recording/task_table.h"

#include <algorithm>

namespace reperf {
void TaskTable::add(const Record& record) {
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2:
    case RecordType::comm:
    case RecordType::fork:
    case RecordType::exit:
    case RecordType::ksymbol:
    case RecordType::cgroup:
      pending_.push_back({events_.stamp_of(record).time, std::string(as_text(record.bytes()))});
      latest_ = std::max(latest_, pending_.back().time);
      break;
    case RecordType::auxtrace_info: others_[{record.type, 0}] = as_text(record.bytes()); break;
    default: break;
  }
}

void TaskTable::end_round() {
  std::stable_sort(pending_.begin(), pending_.end(),
                   [](const Timed& a, const Timed& b) { return a.time < b.time; });
  const Timestamp until = std::exchange(settled_until_, latest_);
  auto next = pending_.begin();
  for (; next != pending_.end() && next->time <= until; ++next) apply(*next);
  pending_.erase(pending_.begin(), next);
}

void TaskTable::apply(const Timed& timed) {
  const Record record = Record::at(timed.record.data(), ByteOrder::native);
  if (record.type == RecordType::comm) {
    const CommRecord comm = decode_comm(record);
    if (comm.exec) processes_.erase(comm.pid);
    processes_[comm.pid].thread_names[comm.tid] = comm.name;
  } else if (record.type == RecordType::fork) {
    fork(decode_task(record));
  } else if (record.type == RecordType::exit) {
    const TaskRecord task = decode_task(record);
    auto& threads = processes_[task.pid].thread_names;
    threads.erase(task.tid);
    if (threads.empty()) processes_.erase(task.pid);
  } else if (record.type == RecordType::ksymbol) {
    const KsymbolRecord symbol = decode_ksymbol(record);
    others_[{record.type, raw(symbol.start)}] = timed.record;
    if (symbol.removed) others_.erase({record.type, raw(symbol.start)});
  } else if (record.type == RecordType::cgroup) {
    others_[{record.type, decode_cgroup(record).id}] = timed.record;
  } else if (const MmapRecord mmap = decode_mmap(record); mmap.mode == CpuMode::user) {
    processes_[mmap.pid].mappings[mmap.start] = timed;
  } else {
    // Guests may share an address.
    others_[{record.type, raw(mmap.start) + static_cast<u32>(raw(mmap.pid))}] = timed.record;
  }
}

void TaskTable::fork(const TaskRecord& task) {
  const auto parent = processes_.find(task.parent_pid);
  const bool known = parent != processes_.end() && !task.already_running;
  const bool named = known && parent->second.thread_names.contains(task.parent_tid);
  std::string name = named ? parent->second.thread_names[task.parent_tid] : "";
  if (task.pid != task.parent_pid)
    processes_[task.pid] = known ? Process{{}, parent->second.mappings} : Process{};
  processes_[task.pid].thread_names[task.tid] = std::move(name);
}

std::string TaskTable::replay() const {
  ByteWriter out;
  const auto trailer_at = [&](Timestamp time) {
    ByteWriter trailer;
    events_.front().layout.encode_trailer(trailer, {Pid{0}, Tid{0}, time, {}, {}, Cpu{0}});
    return trailer.bytes();
  };
  for (const auto& [key, record] : others_) out.append(record);
  for (const auto& [pid, process] : processes_) {
    for (const auto& [tid, name] : process.thread_names) {
      if (!name.empty()) encode_comm(out, {pid, tid, false, name}, trailer_at({}));
    }
    // They keep their times, which say what replaced what, and which build of a file it was.
    for (const auto& [start, timed] : process.mappings) {
      MmapRecord mmap = decode_mmap(Record::at(timed.record.data(), ByteOrder::native));
      mmap.pid = pid;
      mmap.tid = main_thread(pid);
      encode_mmap(out, mmap, trailer_at(timed.time));
    }
  }
  for (const Timed& timed : pending_) out.append(timed.record);
  return out.bytes();
}

}  // namespace reperf
