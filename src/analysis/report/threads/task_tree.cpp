#include "analysis/report/threads/task_tree.h"

#include <absl/container/flat_hash_map.h>
#include <sys/mman.h>
#include <algorithm>
#include <map>
#include "base/strings/text.h"
#include "format/records/samples/wall_samples.h"
#include "format/records/task_records.h"
#include "reading/session/serial_visit.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

/// Whether an event's samples come in proportion to CPU time, and say how much each stands for.
bool measures_cpu_time(const EventAttr& attr) {
  return attr.is_clock() || (attr.is_cycles() && attr.has(AttrFlag::freq) && attr.period > 0);
}

const RecordedEvent* find_cpu_event(const EventList& events) {
  const auto found = std::ranges::find_if(events, [](const RecordedEvent& event) {
    return measures_cpu_time(event.attr) && event.attr.samples(PERF_SAMPLE_TID);
  });
  return found != events.end() ? &*found : nullptr;
}

/// Follows the lives of threads through records in time order.
class TaskLives {
 public:
  TaskLives(const Session& session, bool lists_mappings)
      : session_(session), lists_mappings_(lists_mappings) {
    life_of({Pid{0}, Tid{0}}).row.comm = "swapper";
  }

  void prepare() { cpu_event_ = find_cpu_event(session_.recording().events); }

  void add(const TimedRecord& timed) {
    const Record record = session_.record(timed);
    if (timed.moment.time != Timestamp{}) {
      now_ = timed.moment.time;
      first_record_ = std::min(first_record_, now_);
    }
    switch (record.type) {
      case RecordType::sample: return add_sample(timed);
      case RecordType::fork: return add_fork(decode_task(record), timed.moment);
      case RecordType::comm: return add_name(decode_comm(record), timed.moment);
      case RecordType::exit: return add_exit(decode_task(record), timed.moment);
      case RecordType::mmap:
      case RecordType::mmap2: return add_mapping(record, timed.moment);
      case RecordType::context_switch:
      case RecordType::switch_cpu_wide: return add_switch(record);
      default: return;
    }
  }

  TaskTree finish() {
    TaskTree tree;
    // A lost switch could count a long sleep as running.
    if (has_switches_ && session_.counts().lost() == 0 && now_ != Timestamp{}) {
      tree.cpu_source = CpuTimeSource::context_switches;
    } else if (cpu_event_ != nullptr) {
      tree.cpu_source =
          is_wall_clock(cpu_event_->attr) ? CpuTimeSource::wall_clock : CpuTimeSource::samples;
      tree.cpu_event = cpu_event_->name;
    }
    for (Life& life : lives_) {
      stop_running(life);
      TaskRow& row = life.row;
      row.thread_cpu =
          tree.cpu_source == CpuTimeSource::context_switches ? life.switched : life.sampled;
      row.process_cpu = row.tree_cpu = row.thread_cpu;
      if (lists_mappings_ && !life.end) take_mappings(life, {kEndOfTime.time});
    }
    const std::vector<size_t> order = arrange();
    for (auto index = order.rbegin(); index != order.rend(); ++index) sum_up(lives_[*index]);
    for (const size_t index : order) tree.rows.push_back(std::move(lives_[index].row));
    return tree;
  }

 private:
  static constexpr size_t kNoLife = ~size_t{0};

  struct Life {
    TaskRow row;
    /// Its main thread, or its parent's.
    size_t above = kNoLife;
    /// Unset for what lies outside the recording.
    std::optional<Timestamp> start;
    std::optional<Timestamp> end;
    std::optional<Timestamp> running_since;
    bool has_switched = false;
    u64 switched = 0;
    u64 sampled = 0;
    /// Its program's exec. The history keeps the mappings from before that, but they are gone.
    RecordTime loaded;
  };

  [[nodiscard]] size_t index_of(Tid tid) const {
    const auto found = latest_.find(tid);
    return found != latest_.end() ? found->second : kNoLife;
  }

  Life& new_life(Task task) {
    const bool is_main = task.tid == main_thread(task.pid);
    const size_t above = is_main ? kNoLife : index_of(main_thread(task.pid));
    latest_[task.tid] = lives_.size();
    return lives_.emplace_back(
        Life{{.task = task, .parent = is_main ? Pid::none : task.pid}, above});
  }

  Life& life_of(Task task) {
    const size_t index = index_of(task.tid);
    return index != kNoLife ? lives_[index] : new_life(task);
  }

  void take_names(Life& life, RecordTime moment) const {
    const TaskHistory& history = session_.history();
    moment.position = moment.position + 1;
    const TaskView view = history.view(life.row.task.pid, life.row.task.tid, moment);
    life.row.comm = history.label(view.comm, view.tid);
    life.row.command_line = history.name(view.command_line);
  }

  void add_fork(const TaskRecord& fork, RecordTime moment) {
    const Task task{fork.pid, fork.tid};
    const bool is_birth = !fork.already_running && moment.time != Timestamp{};
    if (is_birth && !session_.recording().observes_new_tasks) return;
    // A task that was born while the recorder attached is described twice.
    const size_t known = index_of(fork.tid);
    Life& life = known == kNoLife || lives_[known].end || lives_[known].start ? new_life(task)
                                                                              : lives_[known];
    if (is_birth) life.start = now_;
    if (const size_t parent = index_of(main_thread(fork.parent_pid)); is_birth && parent != kNoLife)
      life.loaded = lives_[parent].loaded;
    if (life.row.is_main()) {
      life.row.parent = fork.parent_pid;
      if (fork.parent_pid != Pid{0}) life.above = index_of(main_thread(fork.parent_pid));
    }
    take_names(life, moment);
  }

  void add_name(const CommRecord& comm, RecordTime moment) {
    Life& life = life_of({comm.pid, comm.tid});
    if (comm.exec) {
      // Another thread's exec ends the main thread, and then takes over its id.
      life.end.reset();
      life.loaded = moment;
      if (!life.start && life.row.comm == "perf-exec") life.start = now_;
    }
    take_names(life, moment);
  }

  void add_mapping(const Record& record, RecordTime moment) {
    if (!lists_mappings_) return;
    const MmapRecord mmap = decode_mmap(record);
    if (raw(mmap.pid) <= 0) return;
    life_of({mmap.pid, main_thread(mmap.pid)});
    const u32 implied = PROT_READ | (mmap.executable ? PROT_EXEC : PROT_WRITE);
    mappings_[moment] = {.start = mmap.start,
                         .offset = raw(mmap.offset),
                         .protection = mmap.extended ? mmap.protection : implied,
                         .is_shared = (mmap.flags & MAP_SHARED) != 0,
                         .inode = mmap.file.inode,
                         .path = printable(mmap.path)};
  }

  /// The history knows what is left of each mapping, and its record has the rest.
  void list_regions(const RegionNode* node, Interval wanted, std::vector<TaskMapping>& list) const {
    if (node == nullptr) return;
    list_regions(node->left, wanted, list);
    const Region& region = node->region;
    const auto found = mappings_.find(region.mapped);
    if (found != mappings_.end() && region.binary != nullptr && wanted.contains(region.mapped)) {
      TaskMapping& mapping = list.emplace_back(found->second);
      mapping.offset += region.start - mapping.start;
      mapping.start = region.start;
      mapping.end = region.end;
    }
    list_regions(node->right, wanted, list);
  }

  void take_mappings(Life& life, RecordTime moment) const {
    const Task task = life.row.task;
    life.row.mappings.clear();
    list_regions(session_.history().view(task.pid, task.tid, moment).user_regions,
                 {life.loaded, moment}, life.row.mappings);
  }

  void add_exit(const TaskRecord& exit, RecordTime moment) {
    Life& life = life_of({exit.pid, exit.tid});
    stop_running(life);
    life.end = now_;
    if (lists_mappings_) take_mappings(life, moment);
  }

  void add_sample(const TimedRecord& timed) {
    Sample sample;
    session_.decode_head(timed, sample);
    first_observed_ = std::min(first_observed_, now_);
    if (raw(sample.tid) <= 0 || raw(sample.pid) <= 0) return;
    Life& life = life_of({sample.pid, sample.tid});
    if (cpu_event_ == nullptr || timed.counted_event->index != cpu_event_->index) return;
    if (state_of(*cpu_event_, sample.ip) != ThreadState::running) return;
    life.sampled +=
        cpu_event_->attr.is_clock() ? sample.period : kNanosPerSecond / cpu_event_->attr.period;
  }

  void add_switch(const Record& record) {
    const Stamp stamp = session_.recording().events.stamp_of(record);
    has_switches_ = true;
    first_observed_ = std::min(first_observed_, now_);
    if (raw(stamp.tid) <= 0 || raw(stamp.pid) <= 0) return;
    Life& life = life_of({stamp.pid, stamp.tid});
    if (life.end) return;
    if ((record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
      life.running_since = now_;
    } else {
      if (!life.has_switched) life.running_since = observed_since(life);
      stop_running(life);
    }
    life.has_switched = true;
  }

  [[nodiscard]] Timestamp observed_since(const Life& life) const {
    return std::min(now_, std::max(first_observed_, life.start.value_or(Timestamp{})));
  }

  void stop_running(Life& life) const {
    // A thread that has samples and no switch has been on its CPU all along.
    if (!life.has_switched && !life.end && life.sampled > 0)
      life.running_since = observed_since(life);
    if (life.running_since) life.switched += now_ - *life.running_since;
    life.running_since.reset();
  }

  /// Sets the depths, and returns the lives in the order of the rows.
  std::vector<size_t> arrange() {
    std::vector<std::vector<size_t>> below(lives_.size());
    std::vector<size_t> roots;
    for (size_t index = 0; index < lives_.size(); ++index) {
      Life& life = lives_[index];
      // Running processes are described by id, so a parent may come after its child.
      if (life.above == kNoLife && !life.start && raw(life.row.parent) > 0)
        life.above = index_of(main_thread(life.row.parent));
      (life.above == kNoLife ? roots : below[life.above]).push_back(index);
    }
    // Parents that form a circle have no root, so each life gets a turn as one.
    for (size_t index = 0; index < lives_.size(); ++index) roots.push_back(index);

    std::vector<size_t> order;
    std::vector<bool> placed(lives_.size());
    for (const size_t root : roots) {
      if (placed[root]) continue;
      lives_[root].above = kNoLife;
      for (std::vector<size_t> waiting{root}; !waiting.empty();) {
        const size_t index = waiting.back();
        waiting.pop_back();
        if (placed[index]) continue;
        placed[index] = true;
        order.push_back(index);
        if (index != root) lives_[index].row.depth = lives_[lives_[index].above].row.depth + 1;
        std::stable_partition(below[index].begin(), below[index].end(),
                              [&](size_t each) { return !lives_[each].row.is_main(); });
        waiting.insert(waiting.end(), below[index].rbegin(), below[index].rend());
      }
    }
    return order;
  }

  /// Call it for all that is below a life first.
  void sum_up(Life& life) {
    TaskRow& row = life.row;
    if (row.comm.empty()) take_names(life, {kEndOfTime.time});
    row.is_whole_life = life.start && life.end;
    const Timestamp start = life.start.value_or(first_record_);
    if (now_ != Timestamp{}) row.elapsed = std::max(start, life.end.value_or(now_)) - start;
    if (life.above == kNoLife) return;
    Life& above = lives_[life.above];
    above.row.tree_cpu += row.tree_cpu;
    if (row.is_main()) return;
    above.row.process_cpu += row.thread_cpu;
    if (above.end && life.end) above.end = std::max(*above.end, *life.end);
  }

  const Session& session_;
  bool lists_mappings_;
  std::map<RecordTime, TaskMapping> mappings_;
  const RecordedEvent* cpu_event_ = nullptr;
  std::vector<Life> lives_;
  absl::flat_hash_map<Tid, size_t> latest_;
  bool has_switches_ = false;
  Timestamp now_{};
  Timestamp first_record_ = kEndOfTime.time;
  /// Of the first sample or switch. With a delay, tasks are tracked earlier than that.
  Timestamp first_observed_ = kEndOfTime.time;
};

}  // namespace

TaskTree build_task_tree(Session& session, bool lists_mappings) {
  TaskLives lives(session, lists_mappings);
  OrderedVisit visit = serial_visit(session, [&](std::span<const TimedRecord> run) {
    for (const TimedRecord& timed : run) session.guarded(timed, [&] { lives.add(timed); });
  });
  visit.prepare = [&] { lives.prepare(); };
  session.visit_in_time_order(visit);
  return lives.finish();
}

}  // namespace reperf
