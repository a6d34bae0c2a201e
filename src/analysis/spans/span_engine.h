#pragma once

#include <memory>
#include "analysis/spans/span_marks.h"

namespace reperf {

/// A pair that took longer than the user's limit.
struct SlowPair {
  Timestamp end;
  u64 nanos;
  SpanOwner owner;
  std::string name;
};

struct SpanOptions {
  SpanFilter filter;
  SpanGrouping grouping = SpanGrouping::none;
  SpanOrder order = SpanOrder::samples;
  /// Keeps what percentiles and histograms need.
  bool distributions = false;
  bool hides_halts = false;
  /// Threads that say nothing of their number are vCPUs, and are numbered by their ids.
  bool numbers_threads = false;
  /// Pairs longer than this, halts aside, go to `on_slow`, one at a time and in order.
  u64 slow_nanos = ~u64{0};
  std::function<void(const SlowPair&)> on_slow;
  /// A guest's name, or nothing. It is asked before the recording is.
  std::function<std::string(Pid)> name_guest;
};

/// Pairs each thread's tracepoints, and sums the pairs by key. Workers decode and sort; the pairing
/// itself runs on one at a time.
class SpanEngine {
 public:
  explicit SpanEngine(SpanOptions options);
  ~SpanEngine();

  /// May be called for several sessions in turn, with the same rules: open pairs carry over.
  void consume(Session& session, const SpanRules& rules);

  /// The pairs that have ended since the last call. It may be called while a session waits for
  /// its source.
  SpanTable take(const SpanRules& rules);

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace reperf
