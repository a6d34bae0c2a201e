#pragma once

#include "analysis/spans/sinks/span_sink.h"
#include "analysis/spans/span_rules.h"
#include "analysis/timeline/timeline_feed.h"

namespace reperf {

/// How spans go to a timeline.
struct SliceOptions {
  /// It must outlive the engine.
  Timeline* timeline = nullptr;
  std::string track;
  /// If it chooses CPUs, the rules must have been through `note_cpus`.
  SampleFilter filter;
  /// If set, it gives a slice's name from that of its row.
  std::function<std::string(std::string_view row)> rename;
};

/// Makes the spans of these rules, which must then have no stacks, tell on which CPU they began.
void note_cpus(SpanRules& rules);

/// The sink that makes each span a slice.
class SpanSlices final : public SpanSink {
 public:
  /// The first three arguments must outlive it. With a tag, only its spans count.
  SpanSlices(const SpanRules& rules, const SpanOwners& owners, const SliceOptions& options,
             std::optional<SpanTag> tag, bool hides_flagged);

  void add(std::span<const Span> spans) override;

 private:
  const SpanLabel& label_of(const Span& span);

  const SpanRules& rules_;
  const SpanOwners& owners_;
  const SliceOptions& options_;
  std::optional<SpanTag> tag_;
  bool hides_flagged_;
  TimelineSource source_;
  TimelineFeed feed_;
  absl::flat_hash_map<std::tuple<Pid, u8, u64, u8, u64>, SpanLabel> labels_;
};

}  // namespace reperf
