#pragma once

#include <map>
#include <string>
#include <vector>
#include "analysis/spans/sinks/span_sums.h"
#include "analysis/spans/span_pairer.h"
#include "analysis/syscalls/call_filter.h"
#include "analysis/syscalls/call_threads.h"

namespace reperf {

struct CallStatistics {
  std::string name;
  /// It includes the calls that were under way at the start, and so have no duration.
  u64 calls = 0;
  u64 errors = 0;
  Durations durations;
  /// By errno.
  std::map<i32, u64> failures;
};

/// What a thread did besides calls, as far as that was traced.
struct ThreadActivity {
  u64 major_faults = 0;
  u64 minor_faults = 0;
  u64 run_nanos = 0;

  [[nodiscard]] bool any() const { return major_faults + minor_faults + run_nanos > 0; }
};

struct ThreadCalls {
  /// Unset if these are the calls of all threads.
  Task task;
  std::string name;
  /// Entries and exits.
  u64 events = 0;
  ThreadActivity activity;
  /// By total time, greatest first.
  std::vector<CallStatistics> calls;
};

struct CallSummary {
  /// By events, most first.
  std::vector<ThreadCalls> threads;
  u64 lost_events = 0;
  /// The calls that were left out because a loss could have touched them.
  u64 voided_calls = 0;
};

/// Sums calls by thread and by name, with the span engine's pairer and sums. It takes runs in
/// order.
class CallSummer {
 public:
  /// The arguments must outlive it. The grouping is `thread` or `none`.
  CallSummer(const Session& session, const SyscallCatalog& catalog, const CallFilter& filter,
             SpanGrouping grouping);

  void add(const CallRun& run);
  /// For the end of the trace.
  CallSummary take();

 private:
  struct Thread : CallThread {
    u64 events = 0;
    ThreadActivity activity;
    /// Whether the filter shows it; decided at its first call.
    std::optional<bool> shown;
  };

  Thread* shown_thread(const CallEvent& event);
  void enter(Thread& thread, const CallEvent& event);
  void leave(Thread& thread, const CallEvent& event);
  void add_rare(const CallRun& run, const CallEvent& event);
  SpanStep& add_step(const CallEvent& event, Tid tid, SpanAction action);
  void pair();
  void retire(const Thread& thread);
  [[nodiscard]] std::string name_of(u64 key) const;

  const Session& session_;
  const SyscallCatalog& catalog_;
  const CallFilter& filter_;
  SpanGrouping grouping_;
  CallThreads<Thread> threads_;
  /// Few enough that their spans are still in the first-level cache when they are summed.
  std::array<SpanStep, 256> steps_;
  size_t step_count_ = 0;
  SpanPairer pairer_{{}};
  SpanSums sums_;
  /// The exits that had no entry, as spans of no length.
  SpanSums untimed_;
  /// Of the threads that have ended, without their calls.
  std::map<Tid, ThreadCalls> retired_;
};

}  // namespace reperf
