#include <map>

#include "history/task_tables.h"

namespace reperf {
namespace {

/// Writes the present state of a history as records.
///
/// Forked children share most of their mappings, and writing those for each child would cost
/// children times mappings. So a child that still runs its parent's program gets a FORK record at
/// the time of its fork, and then only the regions that its parent does not pass on. Mappings keep
/// their times, which decide what a FORK copies and which build of a file was mapped.
class StateWriter {
 public:
  StateWriter(const TaskTables& tables, const TaskTables::Sources& sources,
              const SampleLayout& layout, ByteWriter& out)
      : tables_(tables),
        sources_(sources),
        layout_(layout),
        out_(out),
        gone_(tables.dispensable_processes(kEndOfTime)) {}

  void write() {
    sources_.records.write_settled(out_, [&](Pid pid) { return !gone_.contains(pid); });
    for (const auto& [order, threads] : processes_by_age()) write_process(order.second, threads);
    sources_.records.write_pending(out_);
    tables_.command_lines.write_early(out_);
  }

 private:
  using Threads = std::map<Tid, const TaskTables::Thread*>;

  /// Parents come before their children.
  [[nodiscard]] std::map<std::pair<RecordTime, Pid>, Threads> processes_by_age() const {
    std::map<std::pair<RecordTime, Pid>, Threads> processes;
    for (const auto& [pid, process] : tables_.processes) {
      if (!gone_.contains(pid)) processes[{process.forked, pid}];
    }
    for (const auto& [tid, thread] : tables_.threads) {
      const Pid pid = thread.names.latest()->pid;
      // Readers know the idle task without a record.
      if (tid == Tid{0} || gone_.contains(pid)) continue;
      if (tid == main_thread(pid) || is_alive(tid, thread))
        processes[{process(pid).forked, pid}][tid] = &thread;
    }
    return processes;
  }

  void write_process(Pid pid, const Threads& threads) {
    const TaskTables::Process& own = process(pid);
    const Pid parent = tables_.mapping_parent(own);
    const bool inherits = parent != Pid::none && !gone_.contains(parent);
    const Timestamp start = inherits ? own.forked.time : Timestamp{};
    const Task main{pid, main_thread(pid)};
    if (inherits) {
      encode_task(out_, RecordType::fork, {pid, parent, main.tid, main_thread(parent), start},
                  trailer(main, start));
    }
    if (!inherits) tables_.command_lines.write_present(out_, pid);
    bool alive = threads.empty();
    for (const auto& [tid, thread] : threads) {
      alive = alive || is_alive(tid, *thread);
      if (const CommId comm = thread->names.latest()->comm; comm != CommId::none)
        encode_comm(out_, {pid, tid, false, tables_.comms[comm]}, trailer({pid, tid}, start));
    }
    const AddressSpace::Version present = own.space.present();
    write_regions(
        {main, start, present.loaded, inherits ? process(parent).space.present().root : nullptr},
        present.root);
    if (alive) return;
    // It was written only for its children's sake.
    const Timestamp end = threads.begin()->second->exited.time;
    encode_task(out_, RecordType::exit, {pid, pid, main.tid, main.tid, end}, trailer(main, end));
  }

  struct RegionOwner {
    Task task;
    /// The time of its FORK record, which would undo any earlier mapping.
    Timestamp start;
    RecordTime loaded;
    const RegionNode* parents_regions;
  };

  void write_regions(const RegionOwner& owner, const RegionNode* node) {
    if (node == nullptr) return;
    const Region& region = node->region;
    const Region* parents = find_region(owner.parents_regions, region.start, kEndOfTime);
    // A shared node never changes, so all that is below it is shared too.
    if (parents == &region) return;
    write_regions(owner, node->left);
    if (region.mapped >= owner.loaded && (parents == nullptr || *parents != region)) {
      assert(region.source != MappingSourceId::none);
      MmapRecord mmap =
          decode_mmap(Record::at(sources_.mappings[region.source].data(), ByteOrder::native));
      mmap.pid = owner.task.pid;
      mmap.tid = owner.task.tid;
      mmap.start = region.start;
      mmap.length = region.end - region.start;
      mmap.offset = FileOffset{region.offset};
      encode_mmap(out_, mmap, trailer(owner.task, std::max(owner.start, region.mapped.time)));
    }
    write_regions(owner, node->right);
  }

  [[nodiscard]] bool is_alive(Tid tid, const TaskTables::Thread& thread) const {
    return tables_.end_of(tid, thread) == kEndOfTime;
  }

  [[nodiscard]] const TaskTables::Process& process(Pid pid) const {
    const auto found = tables_.processes.find(pid);
    return found != tables_.processes.end() ? found->second : without_mappings_;
  }

  [[nodiscard]] std::string trailer(Task task, Timestamp time) const {
    ByteWriter bytes;
    layout_.encode_trailer(bytes, {task.pid, task.tid, time, {}, {}, Cpu{0}});
    return bytes.bytes();
  }

  const TaskTables& tables_;
  const TaskTables::Sources& sources_;
  const SampleLayout& layout_;
  ByteWriter& out_;
  absl::flat_hash_set<Pid> gone_;
  TaskTables::Process without_mappings_;
};

}  // namespace

void TaskHistory::write_state(ByteWriter& out, const SampleLayout& layout) const {
  StateWriter(*tables_, tables_->sources.value(), layout, out).write();
}

}  // namespace reperf
