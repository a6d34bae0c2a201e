#include "analysis/syscalls/call_summary.h"

#include <algorithm>
#include "reading/session/session.h"

namespace reperf {
namespace {

// A sum's key holds the call's number, whether it is a 32-bit task's, and above that the errno.
constexpr unsigned kWidthBit = 32;
constexpr unsigned kErrnoShift = 33;

u64 call_key(i32 number, bool is_32_bit) {
  return u64{is_32_bit ? 1U : 0U} << kWidthBit | static_cast<u32>(number);
}

std::string no_owner_name(const Span& /*span*/) { return {}; }

}  // namespace

CallSummer::CallSummer(const Session& session, const SyscallCatalog& catalog,
                       const CallFilter& filter, SpanGrouping grouping)
    : session_(session),
      catalog_(catalog),
      filter_(filter),
      grouping_(grouping),
      threads_(session.history(), catalog),
      sums_(grouping, true, false, no_owner_name),
      untimed_(grouping, false, false, no_owner_name) {}

[[gnu::always_inline]] inline SpanStep& CallSummer::add_step(const CallEvent& event, Tid tid,
                                                             SpanAction action) {
  if (step_count_ == steps_.size()) pair();
  SpanStep& step = steps_[step_count_++];
  step.time = event.time;
  step.identity = thread_identity(tid, event.cpu);
  step.pid = event.task.pid;
  step.tid = tid;
  step.cpu = event.cpu;
  step.tag = SpanTag::none;
  step.namer = SpanKey::kNoNamer;
  step.action = action;
  return step;
}

[[gnu::always_inline]] inline CallSummer::Thread* CallSummer::shown_thread(const CallEvent& event) {
  Thread& thread = threads_.of(event);
  if (!thread.shown) thread.shown = filter_.shows(event.task);
  return *thread.shown ? &thread : nullptr;
}

[[gnu::always_inline]] inline void CallSummer::enter(Thread& thread, const CallEvent& event) {
  const Syscall& call = catalog_.find(event.number, event.is_32_bit);
  thread.open = {&call, event.number, event.task.tid, event.time};
  if (!filter_.calls.has(call)) return;
  ++thread.events;
  SpanStep& step = add_step(event, event.task.tid, SpanAction::begin);
  step.namer = 0;
  step.key = call_key(event.number, event.is_32_bit);
}

[[gnu::always_inline]] inline void CallSummer::leave(Thread& thread, const CallEvent& event) {
  const bool has_entry = thread.open.ends_with(event.number) &&
                         !session_.switches_between(thread.open.start, event.time);
  const Syscall& call = has_entry ? *thread.open.call : threads_.call_without_entry(thread, event);
  thread.open.call = nullptr;
  thread.leaves_exec = false;
  if (!filter_.calls.has(call) || (!has_entry && event.number == -1)) return;
  ++thread.events;
  const CallResult result(call, event.value);
  if (has_entry) {
    add_step(event, thread.open.tid, SpanAction::end).tag = SpanTag{result.error};
    return;
  }
  // A new task returns from its parent's call.
  if ((call.role == SyscallRole::clone && result.value == 0) ||
      !filter_.shows_result(0, result.error))
    return;
  const u64 key = call_key(
      event.number, call.name.empty() ? event.is_32_bit : call.abi == catalog_.abis().compat);
  untimed_.add({{Span{.key = {0, key | static_cast<u64>(result.error) << kErrnoShift},
                      .pid = event.task.pid,
                      .tid = event.task.tid}}});
}

void CallSummer::add(const CallRun& run) {
  threads_.forget_names();
  for (const CallEvent& event : run.events) {
    if (event.kind != CallEvent::Kind::entry && event.kind != CallEvent::Kind::exit) [[unlikely]] {
      add_rare(run, event);
    } else if (Thread* thread = shown_thread(event)) {
      event.kind == CallEvent::Kind::entry ? enter(*thread, event) : leave(*thread, event);
    }
  }
  pair();
}

void CallSummer::add_rare(const CallRun& run, const CallEvent& event) {
  using enum CallEvent::Kind;
  if (event.kind == new_program || event.kind == exec) {
    Thread* caller = threads_.other_caller_of_exec(event);
    if (caller == nullptr) return;
    threads_[event.task].open = caller->open;
    retire(*caller);
  } else if (event.kind == step) {
    const SpanStep& read = run.steps[event.value];
    add_step(event, Tid::none, read.action) = read;
    const Thread* ended =
        read.action == SpanAction::thread_exit ? threads_.find(ended_thread(read)) : nullptr;
    if (ended != nullptr) retire(*ended);
  } else if (event.kind == runtime) {
    Thread* runner = threads_.find(Tid{event.number});
    if (runner != nullptr && runner->shown == true) runner->activity.run_nanos += event.value;
  } else if (Thread* thread = event.is_fault() ? shown_thread(event) : nullptr) {
    ++(event.kind == major_fault ? thread->activity.major_faults : thread->activity.minor_faults);
  }
}

void CallSummer::pair() {
  pairer_.apply(std::span(steps_).first(std::exchange(step_count_, 0)));
  std::vector<Span>& spans = pairer_.finished();
  if (filter_.judges_results())
    std::erase_if(spans, [&](const Span& span) {
      return !filter_.shows_result(span.nanos(), raw(span.tag));
    });
  // The exit has tagged its span with the errno.
  for (Span& span : spans) span.key.value |= static_cast<u64>(raw(span.tag)) << kErrnoShift;
  sums_.add(spans);
  spans.clear();
}

void CallSummer::retire(const Thread& thread) {
  if (thread.events > 0 || thread.activity.any()) {
    const bool apart = grouping_ == SpanGrouping::thread;
    ThreadCalls& sum = retired_[apart ? thread.task.tid : Tid::none];
    sum.events += thread.events;
    sum.activity.major_faults += thread.activity.major_faults;
    sum.activity.minor_faults += thread.activity.minor_faults;
    sum.activity.run_nanos += thread.activity.run_nanos;
    if (apart) sum.task = thread.task;
    if (apart) sum.name = thread.name;
  }
  threads_.remove(thread.task.tid);
}

std::string CallSummer::name_of(u64 key) const {
  const auto number = static_cast<i32>(key);
  const Syscall& call = catalog_.find(number, ((key >> kWidthBit) & 1) != 0);
  return call.name.empty() ? unknown_syscall_name(number) : std::string(call.name);
}

CallSummary CallSummer::take() {
  // A buffer that lost its last records never got to report that, but the recorder's totals do.
  if (session_.counts().lost_at_end()) add_step({}, Tid::none, SpanAction::final_loss).key = 0;
  pair();
  CallSummary summary{.lost_events = session_.counts().lost(),
                      .voided_calls = pairer_.settle().voided_spans};
  pair();
  for (auto thread = threads_.begin(); thread != threads_.end();) retire((thread++)->second);

  std::map<Tid, std::map<std::string, CallStatistics>> by_name;
  for (SpanSums* sums : {&sums_, &untimed_}) {
    for (const SpanSums::Sum& sum : sums->take()) {
      const std::string name = sum.key ? name_of(sum.key.value) : "(others)";
      CallStatistics& row =
          by_name[grouping_ == SpanGrouping::thread ? sum.owner.tid : Tid::none][name];
      row.name = name;
      row.calls += sum.durations.count();
      if (sums == &sums_) row.durations.merge(sum.durations);
      if (const auto error = static_cast<i32>(sum.key.value >> kErrnoShift); error != 0) {
        row.errors += sum.durations.count();
        row.failures[error] += sum.durations.count();
      }
    }
  }
  for (auto& [tid, thread] : retired_) {
    for (auto& [name, row] : by_name[tid]) thread.calls.push_back(std::move(row));
    std::ranges::stable_sort(thread.calls, std::greater(),
                             [](const CallStatistics& row) { return row.durations.total(); });
    if (!thread.calls.empty() || thread.activity.any())
      summary.threads.push_back(std::move(thread));
  }
  std::ranges::stable_sort(summary.threads, std::greater(), &ThreadCalls::events);
  return summary;
}

}  // namespace reperf
