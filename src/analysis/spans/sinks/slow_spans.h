#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/spans/sinks/span_sink.h"
#include "analysis/spans/span_owners.h"
#include "analysis/spans/span_rules.h"

namespace reperf {

/// A span that took longer than the user's limit.
struct SlowSpan {
  Timestamp end{};
  u64 nanos = 0;
  SpanOwner owner;
  std::string name;
  /// Only if the rules follow the scheduler.
  std::optional<PhaseTimes> times;
};

/// The sink that lists the spans that took longer than a limit, except for flagged ones.
class SlowSpans final : public SpanSink {
 public:
  using Report = std::function<void(const SlowSpan&)>;

  /// The rules and the owners must outlive it. With a tag, only its spans are listed.
  SlowSpans(const SpanRules& rules, const SpanOwners& owners, std::optional<SpanTag> tag,
            u64 limit_nanos, Report report)
      : rules_(rules),
        owners_(owners),
        tag_(tag),
        limit_nanos_(limit_nanos),
        report_(std::move(report)) {}

  void add(std::span<const Span> spans) override {
    for (const Span& span : spans) {
      if (span.nanos() <= limit_nanos_) continue;
      SlowSpan slow;
      slow.name = rules_.name_of(span.key);
      if (rules_.is_flagged(slow.name)) continue;
      slow.end = span.end;
      slow.nanos = span.nanos();
      slow.owner = owners_.of(span);
      if (has_times_) slow.times = span.inside != nullptr ? span.inside->times : PhaseTimes{};
      if (!tag_ || slow.owner.tag == tag_) report_(slow);
    }
  }

 private:
  const SpanRules& rules_;
  const SpanOwners& owners_;
  std::optional<SpanTag> tag_;
  u64 limit_nanos_;
  Report report_;
  bool has_times_ = rules_.takes(SpanAction::schedule);
};

}  // namespace reperf
