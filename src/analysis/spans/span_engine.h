#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "analysis/profile/profile_builder.h"
#include "analysis/spans/sinks/slow_spans.h"
#include "analysis/spans/sinks/span_table.h"
#include "analysis/spans/sinks/span_timeline.h"
#include "analysis/spans/span_rules.h"
#include "analysis/spans/step_reader.h"
#include "analysis/timeline/span_slices.h"

namespace reperf {

struct SpanOptions {
  SpanFilter filter;
  SpanGrouping grouping = SpanGrouping::none;
  SpanOrder order = SpanOrder::samples;
  /// Keeps what percentiles and histograms need.
  bool distributions = false;
  bool hides_flagged = false;
  /// Spans longer than this go to `on_slow` as they finish, unless they are flagged.
  u64 slow_nanos = ~u64{0};
  SlowSpans::Report on_slow;
  /// Only the spans longer than `slow_nanos` weigh their stacks.
  bool only_slow_stacks = false;
  /// If set, spans carry the stack at their beginning into a profile. This needs one session
  /// throughout.
  std::optional<ProfileOptions> stacks;
  /// Keeps a timeline of all spans.
  bool timeline = false;
  /// If set, each span also becomes a slice. This too needs one session throughout.
  std::optional<SliceOptions> slices;
  /// Further sinks, which must outlive the engine. They get every span that passes the filter.
  std::vector<SpanSink*> sinks;
};

/// Times what happens between two tracepoints. A rule set says which, and what pairs them.
///
///     records -> StepReader -> steps -> SpanPairer -> spans -> SpanSums, SlowSpans, SpanStacks,
///                (workers)              PhaseClock             TimelineSink
///                                       (in order)             (sinks, in batches)
///
/// Workers sort and decode, which is most of the work. Only pairing and the sinks need order.
class SpanEngine {
 public:
  explicit SpanEngine(SpanOptions options);
  ~SpanEngine();

  /// Runs one visit of the session. It may be called many times, always with the same rules, which
  /// must outlive the engine's use: open spans carry over.
  void consume(Session& session, const SpanRules& rules);

  /// The spans that have finished since the last call. It may be called between calls of `consume`,
  /// or while the session waits for its source.
  SpanTable take(const SpanRules& rules);

  /// The stacks of the spans that have finished since the last call, weighted by nanoseconds. It
  /// needs the option `stacks`, and is called between calls of `consume`.
  Profile take_stacks();

  /// It needs the option `timeline`, and is called after `consume`.
  SpanTimeline take_timeline();

 private:
  class Stages;

  SpanOptions options_;
  /// Null until the rules are known.
  std::unique_ptr<Stages> stages_;
};

}  // namespace reperf
