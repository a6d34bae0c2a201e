#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/spans/span_rules.h"
#include "analysis/spans/span_sink.h"
#include "analysis/spans/span_table.h"
#include "analysis/spans/thread_numbers.h"

namespace reperf {

/// A span that took longer than the user's limit.
struct SlowSpan {
  Timestamp end;
  u64 nanos;
  /// It has no name.
  SpanOwner owner;
  std::string name;
};

/// The sink that lists the spans that took longer than a limit, except for flagged ones.
class SlowSpans final : public SpanSink {
 public:
  using Report = std::function<void(const SlowSpan&)>;

  /// The rules and the numbers must outlive it. With a tag, only its spans are listed.
  SlowSpans(const SpanRules& rules, const ThreadNumbers& numbers, std::optional<SpanTag> tag,
            u64 limit_nanos, Report report)
      : rules_(rules),
        numbers_(numbers),
        tag_(tag),
        limit_nanos_(limit_nanos),
        report_(std::move(report)) {}

  void add(std::span<const Span> spans) override {
    for (const Span& span : spans) {
      if (span.nanos() <= limit_nanos_) continue;
      const SpanOwner owner{span.pid, numbers_.complete(span.tag, span.pid, span.tid), span.tid};
      const SlowSpan slow{span.end, span.nanos(), owner, rules_.name_of(span.key)};
      if (!rules_.is_flagged(slow.name) && (!tag_ || owner.tag == tag_)) report_(slow);
    }
  }

 private:
  const SpanRules& rules_;
  const ThreadNumbers& numbers_;
  std::optional<SpanTag> tag_;
  u64 limit_nanos_;
  Report report_;
};

}  // namespace reperf
