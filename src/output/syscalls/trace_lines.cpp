#include "output/syscalls/trace_lines.h"

#include <sched.h>
#include "base/strings/formatted.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

/// From a call's name to what follows it.
constexpr size_t kCallWidth = 69;
constexpr size_t kUnfinishedWidth = 66;

}  // namespace

TraceLines::TraceLines(const Session& session, const SyscallCatalog& catalog, const CallText& text,
                       const CallFilter& filter, const TraceStyle& style, bool follows_descriptors)
    : session_(session),
      catalog_(catalog),
      text_(text),
      filter_(filter),
      style_(style),
      follows_descriptors_(follows_descriptors),
      threads_(session.history(), catalog) {
  if (style.full_times) origin_ = Timestamp{};
}

size_t TraceLines::add(const CallRun& run, const TraceParts& parts) {
  using enum CallEvent::Kind;
  threads_.forget_names();
  // A buffer reports a loss late, and the session has read ahead. Any close may be among the lost.
  if (session_.counts().lost() > 0 || session_.counts().throttles() > 0)
    follows_descriptors_ = false;
  const TraceParts::Part* part = parts.of_event.data();
  for (const CallEvent& event : run.events) {
    if (is_full()) break;
    if (event.kind == entry) {
      enter(threads_.of(event), event, run.arguments[event.value], parts, *part);
    } else if (event.kind == exit) {
      leave(threads_.of(event), event, parts, *part);
    } else if (event.kind == other || event.is_fault()) {
      show_tracepoint(event, parts, *part);
    } else {
      add_rare(run, event);
    }
    ++part;
  }
  return part - parts.of_event.data();
}

size_t TraceLines::start_line(const Thread& thread, Cpu cpu, std::optional<Timestamp> start,
                              std::optional<u64> nanos) {
  if (start && origin_) {
    write_millis(out_, std::max(*start, *origin_) - *origin_, 10);
  } else {
    out_.put("         ?");
  }
  if (style_.shows_cpus) out_.put(cpu != Cpu::any ? formatted(" [{:03}]", raw(cpu)) : " [---]");
  if (nanos) {
    out_.put(" (");
    write_millis(out_, *nanos, 6);
    out_.put(" ms): ");
  } else {
    out_.put(style_.shows_durations ? " (         ): " : " ");
  }
  if (style_.shows_threads) {
    if (style_.shows_comms) {
      out_.put(thread.name);
      out_.put('/');
    }
    out_.decimal(raw(thread.task.tid));
    out_.put(' ');
  }
  ++lines_;
  return out_.size();
}

void TraceLines::show_unfinished(Thread& thread, size_t width, std::string_view end) {
  start_line(thread, thread.cpu, thread.open.start, std::nullopt);
  out_.left(thread.call_text.text(), width);
  out_.put(end);
  thread.is_entry_shown = true;
}

void TraceLines::show_waiting() {
  Thread* thread = std::exchange(waiting_, nullptr);
  // A thread whose tid was used again has lost its call.
  if (thread != nullptr && thread->open.call != nullptr && !is_full())
    show_unfinished(*thread, kUnfinishedWidth, " ...\n");
}

Descriptors& TraceLines::descriptors_of(Thread& thread) {
  // Threads whose birth was not seen are taken to share their process's table.
  if (!thread.descriptors)
    thread.descriptors =
        found_tables_.try_emplace(thread.task.pid, Descriptors::traced()).first->second;
  return *thread.descriptors;
}

void TraceLines::add_paths_to_call(Thread& thread) {
  const Syscall& call = *thread.open.call;
  KnownPaths known{thread.paths};
  bool knows_any = !thread.paths.empty();
  for (size_t index = 0; follows_descriptors_ && index < call.parameters.size(); ++index) {
    const ValueKind kind = call.parameters[index].kind;
    if (kind != ValueKind::descriptor && kind != ValueKind::directory) continue;
    known.of_descriptors[index] =
        descriptors_of(thread).path_of(static_cast<i32>(thread.arguments[index]));
    knows_any = knows_any || known.of_descriptors[index] != nullptr;
  }
  if (!knows_any) return;
  thread.call_text.truncate(0);
  text_.write_call(thread.call_text, call, thread.open.number, thread.arguments, known);
}

void TraceLines::enter(Thread& thread, const CallEvent& event, const SyscallArguments& arguments,
                       const TraceParts& parts, const TraceParts::Part& part) {
  const bool is_shown =
      part.chain_start > part.start && (part.frames >= style_.least_frames || part.frames == 0);
  if (is_shown || waiting_ == &thread) show_waiting();
  const Syscall& call = catalog_.find(event.number, event.is_32_bit);
  thread.open = {&call, event.number, event.task.tid, event.time};
  thread.arguments = arguments;
  thread.cpu = event.cpu;
  thread.losses_before = losses_;
  thread.is_entry_shown = false;
  thread.frames = part.frames;
  thread.paths.clear();
  for (CallPath& path : thread.early_paths) {
    if (thread.early_call == std::pair(event.number, losses_) &&
        arguments[path.index] == path.address)
      thread.paths.push_back(std::move(path));
  }
  thread.early_paths.clear();
  thread.call_text.truncate(0);
  if (is_shown) {
    if (!origin_) origin_ = event.time;
    thread.call_text.put(parts.head(part));
    if (part.frames > 0) thread.chain = parts.chain(part);
    if (follows_descriptors_ || !thread.paths.empty()) add_paths_to_call(thread);
  }
  if (follows_descriptors_ && changes_descriptors(call))
    descriptors_of(thread).enter(call, arguments, event.time);
  // Whether the call is wanted may be known only at its exit.
  if (!is_shown || filter_.judges_results() || part.frames < style_.least_frames || is_full())
    return;
  if (call.role != SyscallRole::exit) {
    waiting_ = &thread;
    return;
  }
  show_unfinished(thread, kCallWidth, " = ?\n");
  if (part.frames > 0) out_.put(thread.chain);
}

void TraceLines::start_return(const Thread& thread, const Syscall& call, i32 number,
                              std::optional<u64> nanos) {
  const size_t start = start_line(thread, thread.cpu,
                                  nanos ? std::optional(thread.open.start) : std::nullopt, nanos);
  if (nanos && !thread.is_entry_shown) {
    out_.put(thread.call_text.text());
  } else {
    out_.put(" ... [continued]: ");
    CallText::write_name(out_, call, nanos ? thread.open.number : number);
    out_.put("())");
  }
  out_.pad_from(start, kCallWidth);
  out_.put(" = ");
}

void TraceLines::leave(Thread& thread, const CallEvent& event, const TraceParts& parts,
                       const TraceParts::Part& part) {
  // After a loss, or while the trace was off, this may be the exit of a later call.
  const bool has_entry = thread.open.ends_with(event.number) && thread.losses_before == losses_ &&
                         !session_.switches_between(thread.open.start, event.time);
  if (!has_entry && waiting_ == &thread) show_waiting();
  if (waiting_ == &thread) waiting_ = nullptr;
  if (!has_entry) thread.cpu = event.cpu;
  const Syscall& call = has_entry ? *thread.open.call : threads_.call_without_entry(thread, event);
  thread.open.call = nullptr;
  thread.leaves_exec = false;
  thread.early_paths.clear();
  const CallResult result(call, event.value);
  if (has_entry && follows_descriptors_ && changes_descriptors(call))
    descriptors_of(thread).leave(call, thread.arguments, thread.paths, result.value, event.time);

  const bool is_shown =
      has_entry ? thread.call_text.size() > 0
                : event.number != -1 && filter_.calls.has(call) && filter_.shows(event.task);
  const u64 nanos = has_entry ? std::max(event.time, thread.open.start) - thread.open.start : 0;
  const bool chain_at_entry = has_entry && thread.frames > 0;
  if (!is_shown || is_full() || !filter_.shows_result(nanos, result.error) ||
      (chain_at_entry ? thread.frames : part.frames) < style_.least_frames)
    return;
  if (!origin_) origin_ = event.time;
  start_return(thread, call, event.number, has_entry ? std::optional(nanos) : std::nullopt);
  const ConstantSet* constants =
      has_entry && result.error == 0 ? catalog_.result_constants(call, thread.arguments) : nullptr;
  if (constants != nullptr) {
    constants->write(out_, static_cast<u32>(result.value));
  } else if (&call == &catalog_.find(event.number, event.is_32_bit)) {
    out_.put(parts.head(part));
  } else {
    // The worker knew only the exit's own number.
    text_.write_result(out_, call, result);
  }
  out_.put('\n');
  out_.put(chain_at_entry ? std::string_view(thread.chain) : parts.chain(part));
}

void TraceLines::show_tracepoint(const CallEvent& event, const TraceParts& parts,
                                 const TraceParts::Part& part) {
  if (part.chain_start == part.start || part.frames < style_.least_frames) return;
  show_waiting();
  if (is_full()) return;
  if (!origin_) origin_ = event.time;
  start_line(threads_.of(event), event.cpu, event.time,
             event.is_fault() ? std::optional<u64>(0) : std::nullopt);
  out_.put(parts.head(part));
  out_.put('\n');
  out_.put(parts.chain(part));
}

void TraceLines::add_rare(const CallRun& run, const CallEvent& event) {
  using enum CallEvent::Kind;
  if (event.kind == step) return note_step(run.steps[event.value]);
  if (event.kind == new_program || event.kind == exec) return note_exec(run, event);
  Thread& thread = threads_[event.task];
  if (event.kind == path) return add_path(thread, event.number, run.paths[event.value]);
  if (!follows_descriptors_) return;
  if (event.kind == fork)
    thread.last_child = {Pid{static_cast<i32>(event.value)}, Tid{event.number}};
  if (event.kind != clone_flags) return;
  const Task child = std::exchange(thread.last_child, {});
  if (child.tid == Tid::none || child.tid == thread.task.tid) return;
  if (waiting_ != nullptr && waiting_->task.tid == child.tid) show_waiting();
  threads_[child].descriptors = descriptors_of(thread).for_child((event.value & CLONE_FILES) != 0);
}

/// The kernel calls the two tracepoints of an entry in the order in which they were switched on.
void TraceLines::add_path(Thread& thread, i32 number, const CallPath& path) {
  const auto lacks = [&](const std::vector<CallPath>& paths) {
    return std::ranges::find(paths, path.index, &CallPath::index) == paths.end();
  };
  if (thread.open.call == nullptr || thread.losses_before != losses_) {
    const std::pair call(number, losses_);
    if (std::exchange(thread.early_call, call) != call || !lacks(thread.early_paths))
      thread.early_paths.clear();
    thread.early_paths.push_back(path);
  } else if (thread.open.number == number && thread.arguments[path.index] == path.address &&
             lacks(thread.paths)) {
    thread.paths.push_back(path);
    if (thread.call_text.size() > 0) add_paths_to_call(thread);
  }
}

void TraceLines::note_exec(const CallRun& run, const CallEvent& event) {
  if (Thread* caller = threads_.other_caller_of_exec(event)) {
    if (waiting_ != nullptr && waiting_->task.pid == event.task.pid) show_waiting();
    const Tid old_tid = caller->task.tid;
    Thread& leader = threads_[event.task] = std::move(*caller);
    leader.task = event.task;
    leader.leaves_exec = true;
    threads_.remove(old_tid);
  }
  Thread& thread = threads_[event.task];
  if (event.kind == CallEvent::Kind::new_program) {
    if (follows_descriptors_) descriptors_of(thread).exec();
    found_tables_.erase(event.task.pid);
  } else if (thread.open.call != nullptr && thread.open.call->name == "execve" &&
             thread.call_text.size() > 0 && thread.losses_before == losses_) {
    // This one is never cut, and every kernel has it.
    thread.paths = {run.paths[event.value]};
    add_paths_to_call(thread);
  }
}

void TraceLines::note_step(const SpanStep& step) {
  if (step.action == SpanAction::thread_exit) {
    const Tid tid = ended_thread(step);
    if (waiting_ != nullptr && waiting_->task.tid == tid) show_waiting();
    threads_.remove(tid);
    return;
  }
  ++losses_;
  show_waiting();

  if (step.key > 0) out_.put(formatted("LOST {} events!\n", step.key));
}

}  // namespace reperf
