#pragma once

#include <string>
#include <vector>
#include "analysis/spans/sinks/durations.h"
#include "analysis/spans/span_pairer.h"
#include "base/strings/word_table.h"
#include "base/types.h"

namespace reperf {

enum class LockType : u8 {
  // The kernel's.
  unknown,
  semaphore,
  spinlock,
  rwlock_read,
  rwlock_write,
  rwsem_read,
  rwsem_write,
  rt_mutex,
  rt_rwlock_read,
  rt_rwlock_write,
  percpu_read,
  percpu_write,
  mutex,
  // A program's, besides mutexes and semaphores.
  pi_mutex,
  rwlock,
  /// One of the C library's own, such as malloc's.
  libc_lock,
  condition,
  barrier,
  join,
  once,
  /// No known function of the C library made the call.
  futex,
};

/// The part of a name before its colon stands for readers and writers alike.
constexpr auto kLockTypes =
    word_table<LockType>("type of lock", {{"semaphore", LockType::semaphore},
                                          {"spinlock", LockType::spinlock},
                                          {"rwlock:R", LockType::rwlock_read},
                                          {"rwlock:W", LockType::rwlock_write},
                                          {"rwsem:R", LockType::rwsem_read},
                                          {"rwsem:W", LockType::rwsem_write},
                                          {"rtmutex", LockType::rt_mutex},
                                          {"rt-mutex", LockType::rt_mutex},
                                          {"rwlock-rt:R", LockType::rt_rwlock_read},
                                          {"rwlock-rt:W", LockType::rt_rwlock_write},
                                          {"pcpu-sem:R", LockType::percpu_read},
                                          {"pcpu-sem:W", LockType::percpu_write},
                                          {"mutex", LockType::mutex},
                                          {"pi-mutex", LockType::pi_mutex},
                                          {"rwlock", LockType::rwlock},
                                          {"libc-lock", LockType::libc_lock},
                                          {"condition", LockType::condition},
                                          {"barrier", LockType::barrier},
                                          {"join", LockType::join},
                                          {"once", LockType::once},
                                          {"futex", LockType::futex},
                                          {"unknown", LockType::unknown}});

inline std::string_view lock_family(LockType type) {
  const std::string_view name = kLockTypes.word_for(type);
  return name.substr(0, name.find(':'));
}

/// A thread that waits on a condition is idle, not held up, so such waits are listed apart.
enum class LockSection : u8 { locks, conditions, other_waits, unknown };

/// What one row stands for.
enum class LockGrouping : u8 {
  /// A call chain.
  caller,
  thread,
  lock,
  /// All locks of one name.
  name,
};

enum class LockMeasure : u8 { acquired, contended, mean_wait, total_wait, max_wait, min_wait };

/// Which waits count. An empty list allows all.
struct LockFilter {
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::vector<LockType> types;
  /// Symbols, and addresses in hexadecimal.
  std::vector<std::string> locks;
  /// Parts of the names of functions, one of which must be in the waiter's stack.
  std::vector<std::string> functions;
};

struct LockQuery {
  /// The waits of programs on futexes, and not those of the kernel.
  bool of_user = false;
  /// Acquisitions count too, where the recording has lockdep's tracepoints.
  bool wants_acquisitions = false;
  bool wants_releasers = false;
  LockGrouping grouping = LockGrouping::caller;
  LockFilter filter;
  LockMeasure order = LockMeasure::total_wait;
  /// In each section.
  size_t most_rows = ~size_t{0};
  u32 max_stack = 8;
  u32 stack_skip = 0;
};

struct LockTableFrame {
  Address address{};
  /// "function+0x1f"; empty if it has no name.
  std::string name;
};

/// The waits that began at one stack, or that one stack ended.
struct LockStackShare {
  /// Innermost first.
  std::vector<std::string> frames;
  Durations waits;
};

/// All its texts are safe to print. What the grouping does not tell apart is from its first wait.
struct LockRow {
  LockSection section = LockSection::locks;
  LockType type = LockType::unknown;
  Task task;
  std::string comm;
  Address address{};
  /// Empty if the lock has none.
  std::string name;
  /// The function that asked for the lock. For a program's lock, the one that waited longest.
  std::string caller;
  /// It lies in memory that processes share.
  bool is_shared = false;
  u64 acquired = 0;
  Durations waits;
  /// For the kernel's locks, by caller.
  std::vector<LockTableFrame> stack;
  /// For a program's locks, heaviest first.
  std::vector<LockStackShare> waiters;
  std::vector<LockStackShare> releasers;

  /// A count, or nanoseconds.
  [[nodiscard]] u64 measure(LockMeasure measure) const;
};

struct LockTable {
  /// By section, and then in the query's order.
  std::vector<LockRow> rows;
  SpanLosses losses;
  /// All of a program's waits, and those whose stacks end within the C library.
  u64 user_waits = 0;
  u64 without_callers = 0;
  /// Waits that were still going on at the end, and count up to there.
  u64 unfinished = 0;
  /// Waits that are left out, since there were too many different ones to keep.
  u64 overflowed = 0;
};

}  // namespace reperf
