#pragma once

#include <absl/container/node_hash_map.h>
#include <array>
#include <string>
#include "analysis/syscalls/call_events.h"

namespace reperf {

/// The call that a thread is in, or has just left.
struct OpenCall {
  /// Null between calls.
  const Syscall* call = nullptr;
  i32 number = 0;
  /// A thread that execs returns under its leader's tid, and not this one.
  Tid tid = Tid::none;
  Timestamp start{};

  /// Whether an exit with this number can be the call's. rt_sigreturn returns as -1, and an exec as
  /// the execve of the new program's ABI.
  [[nodiscard]] bool ends_with(i32 exit_number) const {
    return call != nullptr &&
           (exit_number == number || exit_number == -1 || call->role == SyscallRole::exec);
  }
};

/// What every view of calls keeps of a thread.
struct CallThread {
  Task task;
  CommId comm = CommId::none;
  /// Safe to print.
  std::string name;
  OpenCall open;
  /// It has a new program, and has not returned to it yet.
  bool leaves_exec = false;
};

/// An exit's result, as the program sees it.
struct CallResult {
  CallResult(const Syscall& call, u64 bits)
      : value(has_32_bit_registers(call.abi) ? static_cast<i32>(bits) : static_cast<i64>(bits)),
        // A sigreturn restores the register of whatever the signal interrupted.
        error(value < 0 && value >= -kLargestErrno && call.role != SyscallRole::sigreturn
                  ? static_cast<i32>(-value)
                  : 0) {}

  i64 value;
  /// 0 if it succeeded.
  i32 error;
};

/// The living threads of a trace. `Thread` extends CallThread. It is used in the order of the
/// events.
template <class Thread>
class CallThreads {
 public:
  CallThreads(const TaskHistory& history, const SyscallCatalog& catalog)
      : history_(history), catalog_(catalog) {}

  /// Must be called when the history may have given its CommIds to other names.
  void forget_names() {
    if (std::exchange(generation_, history_.generation()) == generation_) return;
    for (auto& [tid, thread] : threads_) thread.comm = CommId::none;
  }

  /// A thread that is seen for the first time is added.
  Thread& operator[](Task task) {
    Thread*& cached = recent(task.tid);
    if (cached == nullptr || cached->task != task) [[unlikely]] {
      cached = &threads_[task.tid];
      if (cached->task != task) {
        *cached = {};
        cached->task = task;
        cached->name = history_.label(CommId::none, task.tid);
      }
    }
    return *cached;
  }

  /// The same for the thread of a sample, which gets the name that it had then.
  Thread& of(const CallEvent& event) {
    Thread& thread = (*this)[event.task];
    if (thread.comm != event.comm) [[unlikely]] {
      thread.comm = event.comm;
      thread.name = history_.label(event.comm, event.task.tid);
    }
    return thread;
  }

  /// Null if there is none.
  Thread* find(Tid tid) {
    const auto found = threads_.find(tid);
    return found != threads_.end() ? &found->second : nullptr;
  }

  void remove(Tid tid) {
    recent(tid) = nullptr;
    threads_.erase(tid);
  }

  /// For an event of the kinds `new_program` and `exec`: the thread whose call this is, if it is
  /// another than the leader and that is certain.
  Thread* other_caller_of_exec(const CallEvent& event) {
    const auto execs = [&](const Thread& thread) {
      return thread.task.pid == event.task.pid && thread.open.call != nullptr &&
             thread.open.call->role == SyscallRole::exec;
    };
    Thread& leader = (*this)[event.task];
    leader.leaves_exec = true;
    if (execs(leader)) return nullptr;
    if (event.kind == CallEvent::Kind::exec) {
      Thread* named = find(Tid{event.number});
      return named != nullptr && execs(*named) ? named : nullptr;
    }
    // This bounds the time that a file full of execs can take.
    if (threads_.size() > kMostSearched) return nullptr;
    Thread* caller = nullptr;
    for (auto& [tid, thread] : threads_) {
      if (execs(thread) && std::exchange(caller, &thread) != nullptr) return nullptr;
    }
    return caller;
  }

  /// The call of an exit whose entry was not seen.
  [[nodiscard]] const Syscall& call_without_entry(const Thread& thread,
                                                  const CallEvent& exit) const {
    const Syscall& numbered = catalog_.find(exit.number, exit.is_32_bit);
    if (!thread.leaves_exec || numbered.role == SyscallRole::exec) return numbered;
    // Some architectures keep the number that the old program used.
    const Syscall& before = catalog_.find(exit.number, !exit.is_32_bit);
    return before.role == SyscallRole::exec ? before : numbered;
  }

  auto begin() { return threads_.begin(); }
  auto end() { return threads_.end(); }

 private:
  static constexpr size_t kMostSearched = 1 << 14;

  Thread*& recent(Tid tid) { return recent_[static_cast<u32>(raw(tid)) % recent_.size()]; }

  const TaskHistory& history_;
  const SyscallCatalog& catalog_;
  u64 generation_ = 0;
  absl::node_hash_map<Tid, Thread> threads_;
  std::array<Thread*, 256> recent_{};
};

/// The tid of a step that says that a thread has ended.
inline Tid ended_thread(const SpanStep& step) { return Tid{static_cast<i32>(raw(step.identity))}; }

}  // namespace reperf
