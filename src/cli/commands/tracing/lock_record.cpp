#include "cli/commands/tracing/lock_record.h"

#include "analysis/locks/lock_rules.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/recording/record.h"

namespace reperf {
namespace {

/// perf's depth for the kernel's locks.
constexpr u16 kRecordedLockFrames = 8;

void adjust_lock_recording(RecordOptions& options, bool of_user) {
  SamplingOptions& sampling = options.sampling;
  const bool follows_contention = std::ranges::any_of(
      options.events, [](const EventSpec& event) { return event.tracepoint == kContentionBegin; });
  if (sampling.call_graph == CallGraph::none && of_user) sampling.call_graph = CallGraph::automatic;
  if (sampling.call_graph == CallGraph::none && follows_contention) {
    // Ends keep their chains too, since perf finds a wait's row by that of its end.
    sampling.call_graph = CallGraph::frame_pointers;
    sampling.max_stack = kRecordedLockFrames;
  }
  if (of_user) prepare_futex_capture(options, true);
}

}  // namespace

std::string lock_tracepoints(const Tracefs& tracefs, bool of_user, bool prefers_lockdep) {
  const auto if_present = [&](std::initializer_list<std::string_view> tracepoints) {
    for (std::string_view name : tracepoints) {
      const std::string_view system = take_until(name, ':');
      if (tracefs.find(system, name).empty()) return std::string();
    }
    return join(tracepoints, ",");
  };
  if (of_user) {
    if (std::string futex = if_present({kFutexEnter, kFutexExit}); !futex.empty()) return futex;
    throw Error(formatted("this kernel lacks the tracepoint {}", kFutexEnter),
                "Use one that was built with CONFIG_FTRACE_SYSCALLS.");
  }
  std::string lockdep = if_present({kLockAcquire, kLockAcquired, kLockContended, kLockRelease});
  std::string contention = if_present({kContentionBegin, kContentionEnd});
  if (!lockdep.empty() && (prefers_lockdep || contention.empty())) return lockdep;
  if (!contention.empty()) return contention;
  throw Error(formatted("this kernel has neither {} nor lockdep's tracepoints", kContentionBegin),
              "Use Linux 5.19 or later, or one built with CONFIG_LOCK_STAT. For a program's own "
              "locks, add --user.");
}

void prepare_futex_capture(CaptureOptions& capture, bool wants_wakes) {
  // A hot lock's many wakes would use up the ration, and its stacks are what the user wants.
  capture.sampler.rations_copies = false;
  // Each copy takes its full size in a ring, and the innermost frames matter most.
  constexpr u32 kFutexStackCopy = 6 * kKiB;
  capture.sampling.stack_size = capture.sampling.stack_size.value_or(kFutexStackCopy);
  capture.sampling.kernel_chains = false;
  // This brings the mappings of data, which show the locks that processes share.
  capture.sampling.extra_fields |= PERF_SAMPLE_ADDR;
  for (EventSpec& event : capture.events) {
    if (event.filter.empty()) event.filter = futex_filter(event.tracepoint, wants_wakes);
    if (event.tracepoint == kFutexExit) event.terms.call_graph = CallGraph::none;
  }
}

Command lock_record_command() {
  const auto of_user = std::make_shared<bool>(false);
  return preset_record_command(
      {},
      {.events =
           [of_user](const Tracefs& tracefs) { return lock_tracepoints(tracefs, *of_user, true); },
       .name = "lock record",
       .description =
           "Records the waits for the kernel's locks, or with --user for a program's own.",
       .options = {flag("user", "A program's own locks, from its futex calls and their stacks",
                        *of_user)},
       .adjust =
           [of_user](RecordOptions& options) {
             adjust_lock_recording(options, *of_user);
             if (options.sampler.pages == 0) options.sampler.pages = kLockRingSize / page_size();
           }});
}

}  // namespace reperf
