#pragma once

#include <optional>
#include <vector>
#include "analysis/syscalls/call_summary.h"
#include "output/syscalls/trace_lines.h"

namespace reperf {

struct TracerOptions {
  bool lists = true;
  /// Unset for no summary.
  std::optional<SpanGrouping> summary;
  /// Whether every call that could change a traced thread's descriptors is in the records.
  bool sees_all_descriptors = false;
  TraceStyle style;
};

/// Lists and sums the system calls of a session.
///
///     records -> CallReader -> events -> TracePartWriter -> parts -> TraceLines
///                (workers)        |      (workers)                   (in order)
///                                 +-> CallSummer (in order)
class Tracer {
 public:
  /// The references must outlive it. Throws if the recording has nothing to show.
  Tracer(Session& session, const SyscallCatalog& catalog, CallFilter filter, TracerOptions options,
         Sink sink);

  /// Runs one visit of the session.
  void consume();
  /// Shows the call that has not returned yet, if that is the latest event.
  void show_waiting();
  /// Whether as many lines have been shown as were asked for.
  [[nodiscard]] bool is_full() const { return lines_ && lines_->is_full(); }
  /// For the end of the trace; empty if no summary was asked for.
  CallSummary take_summary() { return summer_ ? summer_->take() : CallSummary{}; }

 private:
  Session& session_;
  CallFilter filter_;
  CallFilter summed_;
  TracerOptions options_;
  Sink sink_;
  CallReader reader_;
  std::optional<CallText> text_;
  std::optional<TracePartWriter> part_writer_;
  std::optional<TraceLines> lines_;
  std::optional<CallSummer> summer_;
  /// By worker.
  std::vector<CallRun> runs_;
  std::vector<TraceParts> parts_;
};

}  // namespace reperf
