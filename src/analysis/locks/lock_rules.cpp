#include "analysis/locks/lock_rules.h"

#include <algorithm>
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

// Commands of futex(2). The numbers are the same on every architecture.
constexpr u32 kFutexWait = 0;
constexpr u32 kFutexWake = 1;
constexpr u32 kFutexRequeue = 3;
constexpr u32 kFutexCompareRequeue = 4;
constexpr u32 kFutexWakeOp = 5;
constexpr u32 kFutexLockPi = 6;
constexpr u32 kFutexUnlockPi = 7;
constexpr u32 kFutexWaitBitset = 9;
constexpr u32 kFutexWakeBitset = 10;
constexpr u32 kFutexWaitRequeuePi = 11;
constexpr u32 kFutexCompareRequeuePi = 12;
constexpr u32 kFutexLockPi2 = 13;
constexpr u32 kFutexCommands = 16;

LockSource choose_lock_source(const SpanRuleBuilder& rules, const Recording& recording,
                              bool of_user, bool wants_acquisitions) {
  const auto has = [&](auto... tracepoints) {
    return ((rules.find(tracepoints) != nullptr) && ...);
  };
  const bool has_futexes = has(kFutexEnter, kFutexExit);
  const bool has_contention = has(kContentionBegin, kContentionEnd);
  const bool has_lockdep = has(kLockAcquire, kLockContended, kLockAcquired);
  if (of_user && has_futexes) return LockSource::futex;
  if (of_user) {
    throw Error(
        formatted("'{}' lacks the tracepoints {} and {}", recording.name, kFutexEnter, kFutexExit),
        has_contention || has_lockdep ? "It has the kernel's locks: leave out --user, or record "
                                        "with 'reperf lock record --user'."
                                      : "Record with 'reperf lock record --user COMMAND'.");
  }
  if (has_lockdep && (wants_acquisitions || !has_contention)) return LockSource::lockdep;
  if (has_contention) return LockSource::contention;
  throw Error(formatted("'{}' has neither {} and {} nor lockdep's tracepoints", recording.name,
                        kContentionBegin, kContentionEnd),
              has_futexes
                  ? "It has a program's locks: read it with 'reperf lock contention --user'."
                  : "Record with 'reperf lock record COMMAND'.");
}

KeyReader lock_step_key(LockStep step, NumberField value) {
  return [=](Bytes data) { return SpanKey{raw(step), value(data)}; };
}

void add_contention_rules(SpanRuleBuilder& rules) {
  rules.on(kContentionBegin,
           {SpanAction::begin,
            lock_step_key(LockStep::wait_begin, rules.field(kContentionBegin, "lock_addr"))});
  rules.on(kContentionEnd,
           {SpanAction::end,
            lock_step_key(LockStep::wait_end, rules.field(kContentionEnd, "lock_addr"))});
}

void add_lockdep_rules(SpanRuleBuilder& rules) {
  constexpr u64 kTryOrRead = 3;
  const auto address = [&](std::string_view tracepoint) {
    return rules.field(tracepoint, "lockdep_addr");
  };
  rules.on(kLockAcquire,
           {SpanAction::begin,
            [lock = address(kLockAcquire), flags = rules.field(kLockAcquire, "flags")](Bytes data) {
              return SpanKey{raw((flags(data) & kTryOrRead) != 0 ? LockStep::acquire_at_once
                                                                 : LockStep::acquire),
                             lock(data)};
            }});
  rules.on(kLockContended,
           {SpanAction::begin, lock_step_key(LockStep::contended, address(kLockContended))});
  rules.on(kLockAcquired,
           {SpanAction::end, lock_step_key(LockStep::wait_end, address(kLockAcquired))});
  rules.on(kLockRelease,
           {SpanAction::end, lock_step_key(LockStep::release, address(kLockRelease))});
}

void add_futex_rules(SpanRuleBuilder& rules) {
  const auto step_of = [op = rules.field(kFutexEnter, "op")](Bytes data) {
    const FutexOperation operation{static_cast<u32>(op(data))};
    if (operation.waits()) return LockStep::futex_wait;
    return operation.wakes() ? LockStep::futex_wake : LockStep::futex_other;
  };
  rules.on(kFutexEnter,
           {SpanAction::begin, [=](Bytes data) { return SpanKey{raw(step_of(data))}; }});
  rules.on(kFutexExit, {SpanAction::end,
                        lock_step_key(LockStep::futex_return, rules.field(kFutexExit, "ret"))});
}

}  // namespace

LockRules::LockRules(const Recording& recording, bool of_user, bool wants_acquisitions)
    : builder_(recording),
      source_(choose_lock_source(builder_, recording, of_user, wants_acquisitions)),
      fields_(recording.events.size()) {
  const auto note_fields = [&](std::string_view tracepoint, std::string_view address,
                               std::string_view flags) {
    const TracepointFormat& format = *builder_.find(tracepoint);
    for (const RecordedEvent& event : recording.events) {
      if (event.attr.type != PERF_TYPE_TRACEPOINT || event.attr.config != format.id) continue;
      fields_[raw(event.index)] = {builder_.field(tracepoint, address),
                                   builder_.field(tracepoint, flags),
                                   builder_.field(tracepoint, "val"), format.find("name")};
    }
  };
  switch (source_) {
    case LockSource::contention:
      add_contention_rules(builder_);
      note_fields(kContentionBegin, "lock_addr", "flags");
      break;
    case LockSource::lockdep:
      add_lockdep_rules(builder_);
      note_fields(kLockAcquire, "lockdep_addr", "");
      note_fields(kLockContended, "lockdep_addr", "");
      break;
    case LockSource::futex:
      add_futex_rules(builder_);
      note_fields(kFutexEnter, "uaddr", "op");
      break;
  }
  spans_ = builder_.finish("Lock");
}

bool FutexOperation::waits() const {
  const u32 own = command();
  return own == kFutexWait || own == kFutexWaitBitset || own == kFutexWaitRequeuePi ||
         own == kFutexLockPi || own == kFutexLockPi2;
}

bool FutexOperation::wakes() const {
  const u32 own = command();
  return own == kFutexWake || own == kFutexWakeBitset || own == kFutexWakeOp ||
         own == kFutexUnlockPi || own == kFutexRequeue || own == kFutexCompareRequeue ||
         own == kFutexCompareRequeuePi;
}

bool FutexOperation::is_of_pi_lock() const {
  return command() == kFutexLockPi || command() == kFutexLockPi2 || command() == kFutexUnlockPi;
}

bool FutexOperation::is_plain_wait() const { return command() == kFutexWait; }

std::string futex_filter(std::string_view tracepoint, bool wants_wakes) {
  // A return does not say of which operation it is, but only a wake's result is positive.
  if (tracepoint == kFutexExit) return wants_wakes ? "" : "ret <= 0";
  if (tracepoint != kFutexEnter) return {};
  // Filters cannot compare under a mask, so each bit of a command is tested.
  std::vector<std::string> commands;
  for (u32 command = 0; command < kFutexCommands; ++command) {
    const FutexOperation operation{command};
    if (!operation.waits() && !(wants_wakes && operation.wakes())) continue;
    std::vector<std::string> bits;
    for (u32 bit = 1; bit < kFutexCommands; bit *= 2)
      bits.push_back(formatted("{}(op & {})", (command & bit) != 0 ? "" : "!", bit));
    commands.push_back(formatted("({})", join(bits, " && ")));
  }
  return join(commands, " || ");
}

}  // namespace reperf
