#include "agent/collection/round_thinning.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "capture/draining/native_records.h"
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

bool is_rename(const Record& record) {
  return record.type == RecordType::comm && (record.misc & PERF_RECORD_MISC_COMM_EXEC) == 0;
}

using ThreadMoment = std::pair<Tid, Timestamp>;

/// When each thread was sampled or passed its name on to a child, in order.
std::vector<ThreadMoment> uses_of_names(Bytes tasks, Bytes samples, const EventList& events) {
  std::vector<ThreadMoment> uses;
  for_each_record(samples, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* event = sampled_event(record, events);
    if (event != nullptr)
      uses.emplace_back(event->layout.tid_of(record), event->layout.time_of(record));
  });
  for_each_record(tasks, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::fork) return;
    const TaskRecord task = decode_task(record);
    uses.emplace_back(task.parent_tid, task.time);
  });
  std::sort(uses.begin(), uses.end());
  return uses;
}

}  // namespace

void drop_unsampled_processes(std::string& tasks, Bytes samples, const EventList& events,
                              Timestamp settled, const absl::flat_hash_set<Pid>& jits) {
  BriefLives lives = lives_in(tasks);
  if (lives.empty()) return;
  for_each_record(samples, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* event = sampled_event(record, events);
    if (event == nullptr) return;
    // The kernel gives no process id for a thread that is far into its exit.
    need_with_ancestors(lives, event->layout.pid_of(record));
    need_with_ancestors(lives, Pid{raw(event->layout.tid_of(record))});
  });
  for (const auto& [pid, life] : lives) {
    if (!life.is_over_by(settled) || jits.contains(pid) || jits.contains(life.parent))
      need_with_ancestors(lives, pid);
  }
  erase_records_if(tasks, [&](const Record& record, size_t) {
    if (!is_of_one_process(record.type)) return false;
    const auto life = lives.find(record.cursor().read<Pid>());
    return life != lives.end() && !life->second.is_needed;
  });
}

void drop_unseen_renames(std::string& tasks, Bytes samples, const EventList& events) {
  const std::vector<ThreadMoment> uses = uses_of_names(tasks, samples, events);
  // By thread and the next use: the time and offset of the last rename before that.
  absl::flat_hash_map<std::pair<Tid, ptrdiff_t>, std::pair<Timestamp, size_t>> latest;
  for_each_record(tasks, ByteOrder::native, [&](const Record& record, size_t offset) {
    if (!is_rename(record)) return;
    const ThreadMoment rename{decode_comm(record).tid, events.stamp_of(record).time};
    auto& last = latest[{rename.first, std::ranges::lower_bound(uses, rename) - uses.begin()}];
    last = std::max(last, std::pair(rename.second, offset));
  });
  if (latest.empty()) return;
  absl::flat_hash_set<size_t> kept;
  for (const auto& [use, last] : latest) kept.insert(last.second);
  erase_records_if(tasks, [&](const Record& record, size_t offset) {
    return is_rename(record) && !kept.contains(offset);
  });
}

}  // namespace reperf
