#include "analysis/syscalls/call_events.h"

#include "base/strings/formatted.h"
#include "format/records/task_records.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

/// The kernel copies 63 bytes unless told otherwise, and puts dots after a text that has more.
CallPath copied_path(u32 index, u64 address, std::string_view text) {
  constexpr std::string_view kDots = "...";
  constexpr size_t kUsuallyKept = 63;
  const bool is_cut = text.ends_with(kDots);
  // After fewer bytes, the dots may belong to the path.
  if (is_cut && text.size() >= kUsuallyKept + kDots.size()) text.remove_suffix(kDots.size());
  return {index, address, std::string(text), is_cut};
}

/// `other`, unless the event has a sample for each fault of one kind.
CallEvent::Kind kind_of_faults(const EventAttr& attr) {
  if (attr.type != PERF_TYPE_SOFTWARE || attr.has(AttrFlag::freq) || attr.period != 1 ||
      !attr.samples(PERF_SAMPLE_TID))
    return CallEvent::Kind::other;
  if (attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ) return CallEvent::Kind::major_fault;
  return attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? CallEvent::Kind::minor_fault
                                                      : CallEvent::Kind::other;
}

}  // namespace

CallReader::CallReader(const Session& session, bool wants_details)
    : session_(session),
      wants_details_(wants_details),
      order_(session.recording().header.order),
      step_reader_(session, rules_, no_filter_, false) {
  using enum CallEvent::Kind;
  const Recording& recording = session.recording();
  SpanRuleBuilder rules(recording);
  entry_number_ = rules.field(kSyscallEntry, "id");
  exit_number_ = rules.field(kSyscallExit, "id");
  result_ = rules.field(kSyscallExit, "ret");
  exec_tid_ = rules.field(kExecTracepoint, "pid");
  clone_flags_ = rules.field(kNewTaskTracepoint, "clone_flags");
  runtime_ = rules.field(kRuntimeTracepoint, "runtime");
  runtime_reporter_ = rules.field(kRuntimeTracepoint, "common_pid");

  const TracepointCatalog catalog(recording.features.tracing_data);
  for (const RecordedEvent& event : recording.events) {
    Source& source = sources_.emplace_back();
    source.kind = kind_of_faults(event.attr);
    has_faults_ = has_faults_ || source.kind != other;
    const TracepointFormat* format = catalog.of_samples(event.attr);
    if (format == nullptr) continue;
    if (!event.attr.samples(PERF_SAMPLE_TIME) || !event.attr.samples(PERF_SAMPLE_TID))
      throw Error(formatted("samples of '{}' have no time or no thread", printable(event.name)),
                  "Record again with 'reperf trace record'.");
    const std::string name = format->full_name();
    if (name == kSyscallEntry) {
      source = {entry, entry_number_};
      const TraceField* all = format->find("args");
      for (u32 index = 0; all != nullptr && index < kSyscallArguments; ++index) {
        const u32 size = all->size / kSyscallArguments;
        const TraceField one{.offset = all->offset + index * size, .size = size};
        arguments_[index] = NumberField(&one, order_);
      }
    } else if (name == kSyscallExit) {
      source = {exit, exit_number_};
    } else if (const TraceField* filename = format->find("filename");
               name == kExecTracepoint && filename != nullptr) {
      source = {exec, rules.field(name, "old_pid")};
      exec_path_ = *filename;
    } else if (name == kNewTaskTracepoint) {
      source = {clone_flags};
    } else if (name == kRuntimeTracepoint) {
      source = {runtime, rules.field(name, "pid")};
    } else if (name.starts_with(kPathTracepoint)) {
      source = {path, rules.field(name, "__syscall_nr"), path_fields(*format)};
    }
  }
}

/// The format lists the call's arguments, and then "__NAME_val" for each that was copied.
std::vector<CallReader::PathField> CallReader::path_fields(const TracepointFormat& format) {
  std::vector<PathField> paths;
  u32 index = 0;
  for (const TraceField& field : format.fields) {
    if (field.name.starts_with("common_") || field.name.starts_with("__") ||
        index == kSyscallArguments)
      continue;
    const TraceField* text = format.find(formatted("__{}_val", field.name));
    if (text != nullptr && text->is_text()) paths.push_back({index, field, *text});
    ++index;
  }
  return paths;
}

void CallReader::read(std::span<const TimedRecord> records, CallRun& run) const {
  using enum CallEvent::Kind;
  run.events.clear();
  run.arguments.clear();
  run.paths.clear();
  run.steps.clear();
  CallingTasks tasks;
  const TaskHistory& history = session_.history();
  for (const TimedRecord& timed : records) {
    const Record record = Record::at(timed.start, order_);
    if (record.type != RecordType::sample) [[unlikely]] {
      read_task_record(timed, run);
      continue;
    }
    // A stream may describe further events on the way.
    if (raw(timed.event->index) >= sources_.size()) continue;
    const Source& source = sources_[raw(timed.event->index)];
    const SampleLayout& layout = timed.event->layout;
    const Bytes data = layout.raw_data_of(record);
    const Task task{layout.pid_of(record), layout.tid_of(record)};
    const CallingTask& caller = tasks.at(history, task, timed.moment);
    CallEvent& event = run.events.emplace_back();
    event.time = timed.moment.time;
    event.task = task;
    event.cpu = layout.cpu_of(record);
    event.comm = caller.comm;
    event.is_32_bit = caller.is_32_bit;
    event.number = static_cast<i32>(source.number(data));
    event.record = static_cast<u32>(&timed - records.data());
    if (source.kind == exit) {
      event.kind = exit;
      event.value = result_(data);
    } else if (source.kind == entry) {
      event.kind = entry;
      if (wants_details_) read_arguments(data, event, run);
    } else if (source.kind == major_fault || source.kind == minor_fault) {
      event.kind = source.kind;
    } else {
      read_rare(source, data, event, run);
    }
  }
}

void CallReader::read_arguments(Bytes data, CallEvent& event, CallRun& run) const {
  event.value = run.arguments.size();
  SyscallArguments& arguments = run.arguments.emplace_back();
  for (size_t index = 0; index < kSyscallArguments; ++index)
    arguments[index] = arguments_[index](data);
}

/// The record has given an event of the kind `other` already, by which it can be shown as itself.
void CallReader::read_rare(const Source& source, Bytes data, CallEvent event, CallRun& run) const {
  using enum CallEvent::Kind;
  event.kind = source.kind;
  if (source.kind == exec) {
    // Inside a pid namespace, the fields hold ids from outside it.
    if (static_cast<i32>(exec_tid_(data)) != raw(event.task.tid))
      event.number = raw(event.task.tid);
    event.value = run.paths.size();
    run.paths.push_back({.text = std::string(until_nul(exec_path_.bytes_in(data, order_)))});
    run.events.push_back(event);
  } else if (source.kind == clone_flags) {
    event.value = clone_flags_(data);
    run.events.push_back(event);
  } else if (source.kind == runtime) {
    // Mostly a thread reports on itself. Then its id inside a pid namespace is known too.
    if (static_cast<i32>(runtime_reporter_(data)) == event.number)
      event.number = raw(event.task.tid);
    event.value = runtime_(data);
    run.events.push_back(event);
  }
  for (const PathField& field : source.paths) {
    const Bytes copy = field.text.bytes_in(data, order_);
    // Where the kernel could not read the text, there is not even a NUL.
    if (copy.empty() || !wants_details_) continue;
    event.value = run.paths.size();
    run.paths.push_back(
        copied_path(field.index, field.address.number_in(data, order_), until_nul(copy)));
    run.events.push_back(event);
  }
}

void CallReader::read_task_record(const TimedRecord& timed, CallRun& run) const {
  using enum CallEvent::Kind;
  const Record record = session_.record(timed);
  const Timestamp time = timed.moment.time;
  session_.guarded(timed, [&] {
    if (record.type == RecordType::comm) {
      const CommRecord comm = decode_comm(record);
      if (comm.exec)
        run.events.push_back({.time = time, .task = {comm.pid, comm.tid}, .kind = new_program});
    } else if (record.type == RecordType::fork) {
      const TaskRecord child = decode_task(record);
      // A recorder makes these up for the threads that it finds.
      if (child.already_running || time == Timestamp{}) return;
      run.events.push_back({.time = time,
                            .value = static_cast<u32>(raw(child.pid)),
                            .task = {child.parent_pid, child.parent_tid},
                            .number = raw(child.tid),
                            .kind = fork});
    }
  });
  StepRun others;
  step_reader_.read({&timed, 1}, {}, others);
  for (const SpanStep& read : others.steps) {
    run.events.push_back({.time = time, .value = run.steps.size(), .kind = step});
    run.steps.push_back(read);
  }
}

}  // namespace reperf
