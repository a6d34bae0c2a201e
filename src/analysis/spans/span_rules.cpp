#include "analysis/spans/span_rules.h"

#include <algorithm>
#include <cassert>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/tracepoints/trace_expression.h"

namespace reperf {
namespace {

/// The `index`th call of __print_symbolic. Parsed alone, it does not depend on the rest.
std::string_view symbolic_call(std::string_view format, size_t index) {
  size_t start = format.find("__print_symbolic");
  for (; index > 0 && start != std::string_view::npos; --index)
    start = format.find("__print_symbolic", start + 1);
  int depth = 0;
  bool quoted = false;
  for (size_t at = start; at < format.size(); ++at) {
    if (format[at] == '"') quoted = !quoted;
    if (!quoted && format[at] == '(') ++depth;
    if (!quoted && format[at] == ')' && --depth == 0) return format.substr(start, at + 1 - start);
  }
  return {};
}

}  // namespace

std::string SpanRules::name_of(SpanKey key) const {
  assert(!key || key.namer < namers.size());
  return key ? namers[key.namer](key.value) : "(others)";
}

bool SpanRules::is_flagged(const std::string& name) const {
  return std::find(flagged_names.begin(), flagged_names.end(), name) != flagged_names.end();
}

std::vector<SpanLabel> SpanRules::labels_of(const Session& session,
                                            std::span<const SpanSubject> subjects) const {
  std::vector<SpanLabel> labels(subjects.size());
  for (size_t index = 0; index < subjects.size(); ++index) {
    labels[index].name = name_of(subjects[index].key);
    labels[index].flagged = is_flagged(labels[index].name);
  }
  if (labeler) labeler(session, subjects, labels);
  return labels;
}

bool SpanRules::takes(SpanAction action) const {
  return std::ranges::any_of(of_event, [&](const EventRule& rule) {
    return !rule.steps.empty() && rule.steps[0].action == action;
  });
}

bool SpanRules::has_tag_field() const {
  return std::any_of(of_event.begin(), of_event.end(),
                     [](const EventRule& rule) { return !rule.steps.empty() && rule.tag; });
}

bool SpanRules::pairs_own_thread() const {
  for (const EventRule& rule : of_event) {
    for (const StepRule& step : rule.steps) {
      if (step.read_identity) return false;
    }
  }
  return paired_by == PairedBy::thread;
}

SpanRuleBuilder::SpanRuleBuilder(const Recording& recording)
    : recording_(recording), catalog_(recording.features.tracing_data) {
  rules_.of_event.resize(recording.events.size());
  for (const RecordedEvent& event : recording.events) {
    if (const TracepointFormat* format = catalog_.of_samples(event.attr))
      events_[format->full_name()].push_back(event.index);
  }
}

const TracepointFormat* SpanRuleBuilder::find(std::string_view tracepoint) const {
  const auto found = events_.find(tracepoint);
  return found != events_.end() ? catalog_.find(recording_.events[found->second[0]].attr.config)
                                : nullptr;
}

NumberField SpanRuleBuilder::field(std::string_view tracepoint, std::string_view name) const {
  const TracepointFormat* format = find(tracepoint);
  return {format != nullptr ? format->find(name) : nullptr, recording_.header.order};
}

NameTable SpanRuleBuilder::names(std::string_view tracepoint, size_t index, u64 mask) const {
  const TracepointFormat* whole = find(tracepoint);
  if (whole == nullptr) return {};
  TracepointFormat format = *whole;
  format.print_format = formatted("\"\", {}", symbolic_call(whole->print_format, index));
  NameTable table;
  if (const auto parsed = parse_print_format(format, catalog_.long_size())) {
    for (const auto& [value, name] : parsed->back().names)
      table.emplace(value & mask, printable(name));
  }
  return table;
}

u8 SpanRuleBuilder::add_namer(KeyNamer namer) {
  assert(rules_.namers.size() < SpanKey::kNoNamer);
  rules_.namers.push_back(std::move(namer));
  return static_cast<u8>(rules_.namers.size() - 1);
}

u8 SpanRuleBuilder::add_names(NameTable names, std::string prefix) {
  return add_namer([names = std::move(names), prefix = std::move(prefix)](u64 value) {
    const auto known = names.find(value);
    return known != names.end() ? known->second : formatted("{}{:#x}", prefix, value);
  });
}

void SpanRuleBuilder::on(std::string_view tracepoint, const StepRule& step) {
  const auto found = events_.find(tracepoint);
  if (found == events_.end()) return;
  for (const EventIndex event : found->second) rules_.of_event[raw(event)].steps = {step};
}

void SpanRuleBuilder::also_on(std::string_view tracepoint, const StepRule& step) {
  const auto found = events_.find(tracepoint);
  if (found == events_.end()) return;
  for (const EventIndex event : found->second) {
    std::vector<StepRule>& steps = rules_.of_event[raw(event)].steps;
    assert(steps.size() < EventRule::kMostSteps);
    steps.push_back(step);
  }
}

void SpanRuleBuilder::first_on(std::string_view tracepoint, const StepRule& step) {
  also_on(tracepoint, step);
  const auto found = events_.find(tracepoint);
  if (found == events_.end()) return;
  for (const EventIndex event : found->second)
    std::ranges::reverse(rules_.of_event[raw(event)].steps);
}

bool SpanRuleBuilder::take_samples() {
  for (const RecordedEvent& event : recording_.events) {
    const EventAttr& attr = event.attr;
    if (attr.type == PERF_TYPE_TRACEPOINT || attr.is_dummy() || attr.has(AttrFlag::exclude_host))
      continue;
    // A hybrid machine has the same event once for each kind of core.
    if (rules_.takes(SpanAction::sample) && attr.type != PERF_TYPE_HARDWARE) break;
    rules_.of_event[raw(event.index)].steps = {{SpanAction::sample}};
    if (attr.type != PERF_TYPE_HARDWARE || attr.config <= PERF_HW_EVENT_MASK) break;
  }
  return rules_.takes(SpanAction::sample);
}

void SpanRuleBuilder::take_tag_from(std::string_view field_name) {
  for (const auto& [tracepoint, events] : events_) {
    for (const EventIndex event : events)
      rules_.of_event[raw(event)].tag = field(tracepoint, field_name);
  }
}

SpanRules SpanRuleBuilder::finish(std::string title) {
  for (const RecordedEvent& event : recording_.events) {
    if (!rules_.of_event[raw(event.index)].steps.empty() &&
        !(event.attr.samples(PERF_SAMPLE_TIME) && event.attr.samples(PERF_SAMPLE_TID))) {
      throw Error(formatted("samples of '{}' have no time or no thread", event.name),
                  "Record again with -T.");
    }
  }
  rules_.title = std::move(title);
  return std::move(rules_);
}

}  // namespace reperf
