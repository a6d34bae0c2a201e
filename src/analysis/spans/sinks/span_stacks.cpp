#include "analysis/spans/sinks/span_stacks.h"

#include <algorithm>
#include <cassert>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

SpanStacks::SpanStacks(const Session& session, const SpanRules& rules, const SpanOwners& owners,
                       const ProfileOptions& options, std::optional<SpanTag> tag)
    : session_(session),
      rules_(rules),
      owners_(owners),
      options_(options),
      tag_(tag),
      ledger_(session, options),
      runs_(session.jobs()) {
  const Recording& recording = session.recording();
  if (rules.labels_stacks) event_name_ = formatted("ns in {}", rules.title);
  for (u32 index = 0; index < rules.of_event.size(); ++index) {
    const RecordedEvent& event = recording.events[EventIndex{index}];
    const std::vector<StepRule>& steps = rules.of_event[index].steps;
    if (!steps.empty() && steps[0].action == SpanAction::sample) {
      event_name_ = formatted("{} in {}", printable(event.name), rules.title);
      if (!event.attr.is_clock()) unit_ = WeightUnit::count;
    }
    const auto opens = [](const StepRule& step) { return may_open_span(step.action); };
    if (rules.labels_stacks || std::ranges::none_of(steps, opens)) continue;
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
    if (tag_ && owners_.numbered({span.pid, span.tag, span.tid}).tag != tag_) continue;
    if (rules_.labels_stacks) {
      add_labelled(span);
    } else if (span.stack != SpanStackId::none) {
      ledger_.weigh(stacks_[raw(span.stack)], span.nanos(), span.start);
    }
  }
}

void SpanStacks::add_labelled(const Span& span) {
  if (has_samples_) {
    if (span.inside == nullptr || span.inside->samples.empty()) return;
    const u32 root = root_of(span, std::nullopt);
    for (const SpanSample& sample : span.inside->samples)
      ledger_.weigh_under(root, stacks_[raw(sample.stack)], sample.period, sample.time);
    return;
  }
  if (span.stack == SpanStackId::none) return;
  const PhaseTimes times =
      span.inside != nullptr && has_phases_ ? span.inside->times : PhaseTimes{};
  Timestamp start = span.start;
  for (const Phase phase : kPhases) {
    const u64 nanos = times.of(phase, span.nanos());
    if (nanos == 0) continue;
    ledger_.weigh_under(root_of(span, has_phases_ ? std::optional(phase) : std::nullopt),
                        stacks_[raw(span.stack)], nanos, start);
    start = start + nanos;
  }
}

u32 SpanStacks::root_of(const Span& span, std::optional<Phase> phase) {
  const u32 small_parts =
      span.key.namer << 16 | span.detail.namer << 8 | (phase ? 1 + raw(*phase) : 0);
  const auto [entry, added] = root_ids_.try_emplace(
      std::tuple(span.pid, span.key.value, span.detail.value, small_parts), roots_.size());
  if (added)
    roots_.push_back(
        {{span.pid, span.key, span.detail}, owners_.name_of(span.pid, span.end), phase});
  ++roots_[entry->second].subject.count;
  return entry->second;
}

std::vector<std::vector<SyntheticFrame>> SpanStacks::take_roots() {
  constexpr auto kPhaseFrames =
      std::to_array({"[KVM]", "[monitor]", "[waiting for a CPU]", "[asleep]"});
  root_ids_.clear();
  const std::vector<Root> roots = std::exchange(roots_, {});
  std::vector<SpanSubject> subjects;
  std::map<std::string_view, std::set<Pid>> namesakes;
  for (const Root& root : roots) {
    subjects.push_back(root.subject);
    namesakes[root.owner].insert(root.subject.pid);
  }
  const std::vector<SpanLabel> labels = rules_.labels_of(session_, subjects);
  std::vector<std::vector<SyntheticFrame>> frames;
  for (size_t index = 0; index < roots.size(); ++index) {
    const auto& [subject, owner, phase] = roots[index];
    const SpanLabel& label = labels[index];
    std::vector<SyntheticFrame>& own = frames.emplace_back();
    own.push_back(
        {namesakes[owner].size() > 1 ? formatted("{} ({})", owner, raw(subject.pid)) : owner});
    own.push_back({label.name});
    if (label.is_device_access == false) own.push_back({"(page fault)"});
    if (!label.device.empty() && label.device != label.name) own.push_back({label.device});
    if (phase) own.push_back({kPhaseFrames[raw(*phase)]});
  }
  return frames;
}

Profile SpanStacks::take() {
  if (!rules_.labels_stacks) return ledger_.take(event_name_, unit_);
  const StackRoots roots{take_roots(), !has_samples_};
  return ledger_.take(event_name_, unit_, &roots);
}

}  // namespace reperf
