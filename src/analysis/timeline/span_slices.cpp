#include "analysis/timeline/span_slices.h"

namespace reperf {

void note_cpus(SpanRules& rules) {
  // A span has no room for a CPU, but keeps its first step's stack id, which is unused here.
  rules.amend_steps = [amend = std::move(rules.amend_steps)](const Session& session,
                                                             std::span<SpanStep> steps) {
    if (amend) amend(session, steps);
    for (SpanStep& step : steps) step.stack = SpanStackId{static_cast<u32>(raw(step.cpu))};
  };
}

SpanSlices::SpanSlices(const SpanRules& rules, const SpanOwners& owners,
                       const SliceOptions& options, std::optional<SpanTag> tag, bool hides_flagged)
    : rules_(rules),
      owners_(owners),
      options_(options),
      tag_(tag),
      hides_flagged_(hides_flagged),
      source_(options.timeline->add_source(options.track)),
      feed_(*options.timeline, owners.session(), options.filter) {}

const SpanLabel& SpanSlices::label_of(const Span& span) {
  const auto [entry, added] = labels_.try_emplace(
      std::tuple(rules_.labels_by_process || span.detail ? span.pid : Pid::none, span.key.namer,
                 span.key.value, span.detail.namer, span.detail.value));
  SpanLabel& label = entry->second;
  if (!added) return label;
  label = rules_.labels_of(owners_.session(), {{{span.pid, span.key, span.detail, 1}}})[0];
  if (options_.rename) label.name = options_.rename(label.name);
  if (!label.meaning.empty()) label.name += " " + label.meaning;
  return label;
}

void SpanSlices::add(std::span<const Span> spans) {
  const bool by_cpu = !options_.filter.cpus.empty() || options_.filter.socket;
  for (const Span& span : spans) {
    if (tag_ && owners_.numbered({span.pid, span.tag, span.tid}).tag != tag_) continue;
    const SpanLabel& label = label_of(span);
    if (label.flagged && hides_flagged_) continue;

    feed_.add_if_wanted({.source = source_,
                         .task = {span.pid, span.tid},
                         .start = span.start,
                         .nanos = span.end - span.start,
                         .cpu = by_cpu ? Cpu{static_cast<i32>(raw(span.stack))} : Cpu::any,
                         .name = label.name,
                         .detail = label.device});
  }
}

}  // namespace reperf
