#include "agent/collection/unsampled_processes.h"

#include <absl/container/flat_hash_map.h>

#include <cstring>

#include "format/records/task_records.h"

namespace reperf {
namespace {

/// What one round says of a process id.
struct BriefLife {
  static constexpr Timestamp kNever{~u64{0}};

  Pid parent = Pid::none;
  Timestamp born = kNever;
  Timestamp first_exit = kNever;
  Timestamp last_exit{};
  int threads = 0;
  bool is_needed = false;

  /// An exit before the birth is that of an earlier process with the same id.
  [[nodiscard]] bool is_over_by(Timestamp time) const {
    return born < first_exit && threads == 0 && last_exit < time;
  }
};
using BriefLives = absl::flat_hash_map<Pid, BriefLife>;

BriefLives lives_in(Bytes tasks) {
  BriefLives lives;
  for_each_record(tasks, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::fork && record.type != RecordType::exit) return;
    const TaskRecord task = decode_task(record);
    BriefLife& life = lives[task.pid];
    if (record.type == RecordType::exit) {
      --life.threads;
      life.first_exit = std::min(life.first_exit, task.time);
      life.last_exit = std::max(life.last_exit, task.time);
      return;
    }
    ++life.threads;
    if (task.pid == task.parent_pid) return;
    life.born = std::min(life.born, task.time);
    life.parent = task.parent_pid;
  });
  return lives;
}

/// A child starts with its parent's name and mappings.
void need_with_ancestors(BriefLives& lives, Pid pid) {
  for (auto life = lives.find(pid);
       life != lives.end() && !std::exchange(life->second.is_needed, true);)
    life = lives.find(life->second.parent);
}

bool is_of_one_process(RecordType type) {
  using enum RecordType;
  return type == mmap2 || type == comm || type == fork || type == exit;
}

}  // namespace

void drop_unsampled_processes(std::string& tasks, Bytes samples, const EventList& events,
                              Timestamp settled, const absl::flat_hash_set<Pid>& jits) {
  BriefLives lives = lives_in(tasks);
  if (lives.empty()) return;
  for_each_record(samples, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* event =
        record.type == RecordType::sample ? events.of_sample(record) : nullptr;
    if (event == nullptr) return;
    // The kernel gives no process id for a thread that is far into its exit.
    need_with_ancestors(lives, event->layout.pid_of(record));
    need_with_ancestors(lives, Pid{raw(event->layout.tid_of(record))});
  });
  for (const auto& [pid, life] : lives) {
    if (!life.is_over_by(settled) || jits.contains(pid) || jits.contains(life.parent))
      need_with_ancestors(lives, pid);
  }
  size_t kept = 0;
  for_each_record(tasks, ByteOrder::native, [&](const Record& record, size_t) {
    if (is_of_one_process(record.type)) {
      const auto life = lives.find(record.cursor().read<Pid>());
      if (life != lives.end() && !life->second.is_needed) return;
    }
    std::memmove(&tasks[kept], record.bytes().data(), record.size());
    kept += record.size();
  });
  tasks.resize(kept);
}

}  // namespace reperf
