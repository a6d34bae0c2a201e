#pragma once

#include <array>
#include <string_view>
#include <vector>
#include "analysis/spans/span_rules.h"

namespace reperf {

constexpr std::string_view kContentionBegin = "lock:contention_begin";
constexpr std::string_view kContentionEnd = "lock:contention_end";
constexpr std::string_view kLockAcquire = "lock:lock_acquire";
constexpr std::string_view kLockContended = "lock:lock_contended";
constexpr std::string_view kLockAcquired = "lock:lock_acquired";
constexpr std::string_view kLockRelease = "lock:lock_release";
constexpr std::string_view kFutexEnter = "syscalls:sys_enter_futex";
constexpr std::string_view kFutexExit = "syscalls:sys_exit_futex";

enum class LockSource : u8 { contention, lockdep, futex };

/// What a record says. It stands in the namer of its step, whose key is the lock's address or, for
/// a futex call's return, the result.
enum class LockStep : u8 {
  wait_begin,
  wait_end,
  /// lockdep: a task asks for a lock, and will report when it has it.
  acquire,
  /// lockdep: a reader or a trylock, which counts as acquired at once.
  acquire_at_once,
  contended,
  release,
  futex_wait,
  futex_wake,
  futex_other,
  futex_return
};

/// The fields of a tracepoint that can begin a wait. Any may be missing.
struct LockFields {
  NumberField address;
  /// The LCB_F_ flags of contention_begin, or a futex's operation.
  NumberField flags;
  /// A futex's `val`: what a waiter expects, or how many to wake.
  NumberField value;
  const TraceField* name = nullptr;
};

/// The rule set of `lock`.
class LockRules {
 public:
  /// Throws if the recording lacks the tracepoints. It must outlive the rules.
  LockRules(const Recording& recording, bool of_user, bool wants_acquisitions);

  [[nodiscard]] LockSource source() const { return source_; }
  [[nodiscard]] const SpanRules& spans() const { return spans_; }
  /// For an event that takes part.
  [[nodiscard]] const LockFields& fields(EventIndex event) const { return fields_[raw(event)]; }

 private:
  /// It owns the formats that `fields_` point into.
  SpanRuleBuilder builder_;
  LockSource source_;
  SpanRules spans_;
  std::vector<LockFields> fields_;
};

/// The operation of futex(2), with its flags.
struct FutexOperation {
  u32 bits = 0;

  [[nodiscard]] u32 command() const { return bits & 0x7f; }
  [[nodiscard]] bool is_private() const { return (bits & 0x80) != 0; }
  [[nodiscard]] bool waits() const;
  [[nodiscard]] bool wakes() const;
  /// FUTEX_LOCK_PI, FUTEX_LOCK_PI2 or FUTEX_UNLOCK_PI.
  [[nodiscard]] bool is_of_pi_lock() const;
  /// FUTEX_WAIT.
  [[nodiscard]] bool is_plain_wait() const;
};

/// The kernel's filter for a futex tracepoint, which lets only what is needed through; empty for
/// any other tracepoint.
std::string futex_filter(std::string_view tracepoint, bool wants_wakes);

}  // namespace reperf
