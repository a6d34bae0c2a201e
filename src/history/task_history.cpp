#include "history/task_history.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "history/data_addresses.h"
#include "history/task_tables.h"

namespace reperf {
namespace {

/// Samples still come from a task after its EXIT, and from its old program after its exec.
constexpr u64 kGraceNanos = kNanosPerSecond;
/// In the units of `TaskTables::size`: a few megabytes.
constexpr size_t kLeastWorthForgetting = 20'000;
/// However small the history is, its binaries hold tables, and descriptors of files that may have
/// been deleted since or whose file system someone wants to unmount.
constexpr u64 kMostNanosKept = 60 * kNanosPerSecond;

MappingSourceId intern_source(StringTable<MappingSourceId>& sources, MmapRecord mmap) {
  mmap.pid = Pid::none;
  mmap.tid = Tid::none;
  mmap.start = {};
  mmap.length = 0;
  mmap.offset = {};
  ByteWriter out;
  encode_mmap(out, mmap, {});
  return sources.intern(out.bytes());
}

void follow_jits(TaskTables::Change& change, BinaryCatalog& binaries) {
  if (auto* map = std::get_if<MapChange>(&change.what)) {
    binaries.follow_mapping(*map);
  } else if (const auto* fork = std::get_if<TaskRecord>(&change.what)) {
    if (fork->pid != fork->parent_pid && fork->tid == main_thread(fork->pid))
      binaries.follow_start(fork->pid, fork->already_running ? Pid::none : fork->parent_pid,
                            change.moment);
  } else if (const auto* rename = std::get_if<TaskTables::Change::Rename>(&change.what)) {
    if (rename->exec) binaries.follow_start(rename->task.pid, Pid::none, change.moment);
  }
}

void recognise_heap(TaskTables::Change& change, const TaskTables& tables, BinaryCatalog& binaries) {
  auto* map = std::get_if<MapChange>(&change.what);
  if (map == nullptr || map->region.text_of != TextOf::nothing) return;
  const auto process = tables.processes.find(map->pid);
  if (process == tables.processes.end() ||
      !starts_heap(process->second.space.present().root, map->region))
    return;
  const MmapRecord heap{.executable = false, .pid = map->pid, .path = "[heap]"};
  map->region.binary = binaries.describe(heap, change.moment).region.binary;
}

void forget_tasks(TaskTables& tables, BinaryCatalog& binaries, RecordTime time) {
  const absl::flat_hash_set<Pid> gone = tables.dispensable_processes(time);
  absl::erase_if(tables.threads, [&](const auto& entry) {
    const auto& [tid, thread] = entry;
    const Pid pid = thread.names.latest()->pid;
    // A process goes by the name of its main thread, even if that has ended.
    return tables.end_of(tid, thread) < time && (tid != main_thread(pid) || gone.contains(pid));
  });
  for (auto& [tid, thread] : tables.threads) thread.names.forget_before(time);
  tables.renames = 0;
  for (const Pid pid : gone) tables.processes.erase(pid);

  // The catalog already knows what a queued record says, which may be about a new process.
  absl::flat_hash_set<Pid> returning;
  for (const TaskTables::Change& change : tables.queued) {
    if (const auto* fork = std::get_if<TaskRecord>(&change.what)) returning.insert(fork->pid);
  }
  for (const Pid pid : gone) {
    if (!returning.contains(pid)) binaries.forget_process(pid);
    tables.command_lines.forget_process(pid);
  }
  tables.command_lines.forget_before(time);
  if (tables.sources)
    tables.sources->records.keep_processes([&](Pid pid) { return !gone.contains(pid); });
}

void compact_regions(TaskTables& tables, RecordTime time) {
  RegionStore fresh;
  RegionCopier copier(fresh, time);
  tables.kernel.compact(copier);
  for (auto& [pid, process] : tables.processes) process.space.compact(copier);
  tables.regions = std::move(fresh);
}

void forget_unused(TaskTables& tables, BinaryCatalog& catalog) {
  std::vector<bool> comms(tables.comms.size());
  std::vector<bool> binaries(catalog.size());
  std::vector<bool> sources(tables.sources ? tables.sources->mappings.size() : 1);
  const auto mark = [&](const Region& region) {
    if (region.binary != nullptr) binaries[raw(region.binary->id())] = true;
    sources[raw(region.source)] = true;
  };
  for (const RegionNode& node : tables.regions.nodes()) mark(node.region);
  for (const auto& [tid, thread] : tables.threads) {
    for (const auto& name : thread.names.entries()) comms[raw(name.value.comm)] = true;
  }
  for (const TaskTables::Change& change : tables.queued) {
    if (const auto* map = std::get_if<MapChange>(&change.what)) mark(map->region);
    if (const auto* rename = std::get_if<TaskTables::Change::Rename>(&change.what))
      comms[raw(rename->comm)] = true;
  }

  tables.comms.keep_only(comms);
  for (size_t id = 0; id < comms.size(); ++id) {
    if (!comms[id]) tables.printable_comms[id].clear();
  }
  catalog.keep_only(std::move(binaries));
  if (tables.sources) tables.sources->mappings.keep_only(sources);
}

}  // namespace

TaskHistory::TaskHistory(const Recording& recording, SymbolOptions options,
                         WritesState writes_state)
    : binaries_(recording, std::move(options)),
      tables_(std::make_unique<TaskTables>()),
      observes_new_tasks_(recording.observes_new_tasks) {
  tables_->threads[Tid{0}].names.set({}, {Pid{0}, tables_->intern_comm("swapper")});
  if (writes_state == WritesState::yes) tables_->sources.emplace();
}

TaskHistory::~TaskHistory() = default;

void TaskHistory::add(const Record& record, RecordTime moment) {
  TaskTables& tables = *tables_;
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: {
      const MmapRecord mmap = decode_mmap(record);
      MapChange change = binaries_.describe(mmap, moment);
      if (tables.sources) change.region.source = intern_source(tables.sources->mappings, mmap);
      queue_mapping(change);
      break;
    }
    case RecordType::ksymbol:
      queue_mapping(binaries_.describe(decode_ksymbol(record), moment));
      break;
    case RecordType::comm: {
      const CommRecord comm = decode_comm(record);
      tables.queued.push_back(
          {moment, TaskTables::Change::Rename{
                       {comm.pid, comm.tid}, tables.intern_comm(comm.name), comm.exec}});
      break;
    }
    case RecordType::fork: {
      const TaskRecord task = decode_task(record);
      if (!observes_new_tasks_ && !task.already_running) return;
      tables.queued.push_back({moment, task});
      break;
    }
    case RecordType::exit:
      tables.queued.push_back({moment, TaskTables::Exit{decode_task(record).tid}});
      break;
    case RecordType::cgroup: {
      const CgroupRecord cgroup = decode_cgroup(record);
      tables.cgroups[cgroup.id] = tables.cgroup_paths.intern(printable(cgroup.path));
      break;
    }
    case RecordType::event_type: {
      const NameNote note = decode_name_note(record);
      if (const auto* line = std::get_if<CommandLineNote>(&note)) tables.command_lines.add(*line);
      return;
    }
    case RecordType::auxtrace_info: break;
    default: return;
  }
  if (tables.sources) tables.sources->records.add(record, moment);
}

void TaskHistory::queue_mapping(const MapChange& change) {
  if (change.region.start == change.region.end) return;
  tables_->queued.push_back({change.region.mapped, change});
}

void TaskHistory::advance(RecordTime horizon) {
  std::vector<TaskTables::Change>& queued = tables_->queued;
  const auto is_earlier = [](const auto& a, const auto& b) { return a.moment < b.moment; };
  // Most changes of a whole machine are those that its recorder wrote first, in order.
  const auto unsorted = std::is_sorted_until(queued.begin(), queued.end(), is_earlier);
  std::sort(unsorted, queued.end(), is_earlier);
  std::inplace_merge(queued.begin(), unsorted, queued.end(), is_earlier);
  auto next = queued.begin();
  for (; next != queued.end() && next->moment < horizon; ++next) {
    follow_jits(*next, binaries_);
    recognise_heap(*next, *tables_, binaries_);
    tables_->apply(*next);
  }
  // A new vector, since the old one may be as large as a whole file's changes.
  queued = std::vector(next, queued.end());
  if (tables_->sources) tables_->sources->records.advance(horizon);
  if (horizon == kEndOfTime) binaries_.judge_guests(horizon);
}

void TaskHistory::forget_before(RecordTime time) {
  forget_tasks(*tables_, binaries_, time);
  compact_regions(*tables_, time);
  forget_unused(*tables_, binaries_);
  size_after_forgetting_ = tables_->size();
  ++generation_;
}

bool TaskHistory::is_due_to_forget() const {
  return tables_->size() > 2 * size_after_forgetting_ + kLeastWorthForgetting;
}

void TaskHistory::forget_if_due(RecordTime horizon) {
  const u64 nanos = raw(horizon.time);
  Timestamp& last = tables_->forgot_at;
  if (last == Timestamp{}) last = horizon.time;
  const bool is_overdue = horizon.time != kEndOfTime.time && horizon.time > last + kMostNanosKept;
  if (!is_overdue && !is_due_to_forget()) return;
  last = horizon.time;
  forget_before({Timestamp{nanos - std::min(nanos, kGraceNanos)}, horizon.position});
}

std::string_view TaskHistory::name(CommId comm) const {
  return tables_->printable_comms[raw(comm)];
}

std::string_view TaskHistory::name(CgroupId cgroup) const { return tables_->cgroup_paths[cgroup]; }

std::string TaskHistory::name(CommandLineId command_line) const {
  return printable(tables_->command_lines.text(command_line));
}

std::string TaskHistory::label(CommId comm, Tid tid) const {
  return comm == CommId::none ? formatted(":{}", raw(tid)) : std::string(name(comm));
}

CgroupId TaskHistory::cgroup(u64 id) const {
  const auto found = tables_->cgroups.find(id);
  return found != tables_->cgroups.end() ? found->second : CgroupId::none;
}

TaskView TaskHistory::view(Pid pid, Tid tid, RecordTime moment) const {
  TaskView view{.pid = pid, .tid = tid};
  if (const auto thread = tables_->threads.find(tid); thread != tables_->threads.end()) {
    if (const auto* name = thread->second.names.at(moment, view.valid)) {
      view.comm = name->comm;
      // The kernel gives no process id for a thread that is far into its exit.
      if (pid == Pid::none) pid = name->pid;
    }
  }
  if (const auto process = tables_->processes.find(pid); process != tables_->processes.end())
    view.user_regions = process->second.space.tree_at(moment, view.valid);
  view.command_line = tables_->command_lines.at(pid, moment, view.valid);
  view.jit = binaries_.jits().code_of(pid);
  view.kernel_regions = tables_->kernel.tree_at(moment, view.valid);
  return view;
}

Pid TaskHistory::process_of(Tid tid) const {
  const auto thread = tables_->threads.find(tid);
  return thread != tables_->threads.end() ? thread->second.names.latest()->pid : Pid{raw(tid)};
}

}  // namespace reperf
