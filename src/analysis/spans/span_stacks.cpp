#include "analysis/spans/span_stacks.h"

#include <algorithm>
#include <cassert>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {

SpanStacks::SpanStacks(const Session& session, const SpanRules& rules,
                       const ProfileOptions& options, std::optional<SpanTag> tag)
    : session_(session),
      options_(options),
      tag_(tag),
      ledger_(session, options),
      runs_(session.jobs()) {
  const Recording& recording = session.recording();
  for (u32 index = 0; index < rules.of_event.size(); ++index) {
    const auto opens = [](const StepRule& step) { return may_open_span(step.action); };
    if (std::ranges::none_of(rules.of_event[index].steps, opens)) continue;
    const RecordedEvent& event = recording.events[EventIndex{index}];
    if (!event.attr.samples(PERF_SAMPLE_CALLCHAIN)) {
      throw Error(
          formatted("'{}' has no call chains for '{}'", recording.name, printable(event.name)),
          "Leave out -g and -o, or record again with 'reperf record -g'.");
    }
    if (event_name_.empty()) event_name_ = formatted("ns after {}", printable(event.name));
  }
}

void SpanStacks::start_visit() { readers_.emplace(session_, options_.filter, options_.chains); }

void SpanStacks::end_visit() {
  readers_.reset();
  ledger_.end_visit();
}

StackReader SpanStacks::start_run(unsigned worker) {
  SampleReader& reader = readers_.value()[worker];
  reader.start_run(options_.naming());
  runs_[worker].clear();
  return [this, &reader, worker](const TimedRecord& timed) {
    if (!reader.seek(timed)) return SpanStackId::none;
    runs_[worker].push_back(ledger_.hold(reader, worker));
    return SpanStackId{static_cast<u32>(runs_[worker].size() - 1)};
  };
}

void SpanStacks::adopt(unsigned worker, std::span<SpanStep> steps) {
  for (SpanStep& step : steps) {
    if (step.stack == SpanStackId::none) continue;
    assert(raw(step.stack) < runs_[worker].size());
    const HeldStack& held = runs_[worker][raw(step.stack)];
    const auto [entry, added] = ids_.try_emplace(std::tuple(held.worker, held.index, held.offset),
                                                 SpanStackId{static_cast<u32>(stacks_.size())});
    if (added) stacks_.push_back(held);
    step.stack = entry->second;
  }
}

void SpanStacks::add(std::span<const Span> spans) {
  for (const Span& span : spans) {
    if (span.stack != SpanStackId::none && (!tag_ || span.tag == tag_))
      ledger_.weigh(stacks_[raw(span.stack)], span.nanos(), span.start);
  }
}

}  // namespace reperf
