#include "analysis/spans/span_rules.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include "base/formatted.h"
#include "base/text.h"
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

/// Numbers the values of a text field. Any thread may use it.
class TextKeys {
 public:
  u64 number_of(std::string_view text) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
    }
    const std::scoped_lock lock(mutex_);
    if (texts_.size() >= kMostTexts) return 0;
    const auto [entry, added] = numbers_.emplace(text, texts_.size());
    if (added) texts_.push_back(printable(text));
    return entry->second;
  }

  std::string text_of(u64 number) {
    const std::shared_lock lock(mutex_);
    return texts_[number];
  }

 private:
  static constexpr size_t kMostTexts = 1 << 18;

  std::shared_mutex mutex_;
  std::map<std::string, u64, std::less<>> numbers_;
  std::vector<std::string> texts_{"(others)"};
};

const TracepointFormat& require_tracepoint(const SpanRuleBuilder& rules, const Recording& recording,
                                           const std::string& name) {
  if (const TracepointFormat* format = rules.find(name)) return *format;
  throw Error(formatted("'{}' has no tracepoint '{}'", recording.name, printable(name)),
              "Write SYSTEM:NAME; 'reperf evlist' shows what was recorded.");
}

const TraceField& require_field(const TracepointFormat& format, const std::string& name) {
  std::vector<std::string> names;
  for (const TraceField& field : format.fields) {
    if (field.storage != TraceField::Storage::scalar && !field.is_text()) continue;
    if (field.name == name) return field;
    if (!field.name.starts_with("common_")) names.push_back(printable(field.name));
  }
  throw Error(
      formatted("'{}' has no number or text called '{}'", printable(format.name), printable(name)),
      names.empty() ? "Leave out --field."
                    : formatted("{}It has {}.", suggest(name, names), join(names, ", ")));
}

KeyReader key_from(SpanRuleBuilder& rules, const TraceField& field, ByteOrder order) {
  if (field.is_text()) {
    const auto texts = std::make_shared<TextKeys>();
    const u8 namer = rules.add_namer([texts](u64 number) { return texts->text_of(number); });
    return [=](Bytes data) {
      return SpanKey{namer, texts->number_of(until_nul(field.bytes_in(data, order)))};
    };
  }
  const NumberField number(&field, order);
  const bool pointer = field.type.find('*') != std::string::npos;
  const u8 namer = rules.add_namer([=, mask = number.mask(), sign = field.is_signed](u64 value) {
    if (pointer) return prefixed_hex(value);
    return sign && value > mask / 2 ? formatted("-{}", mask - value + 1) : std::to_string(value);
  });
  return [=](Bytes data) { return SpanKey{namer, number(data)}; };
}

}  // namespace

SpanRuleBuilder::SpanRuleBuilder(const Recording& recording)
    : recording_(recording), catalog_(recording.features.tracing_data) {
  rules_.of_event.resize(recording.events.size());
  for (const RecordedEvent& event : recording.events) {
    if (event.attr.type != PERF_TYPE_TRACEPOINT || !event.attr.samples(PERF_SAMPLE_RAW)) continue;
    if (const TracepointFormat* format = catalog_.find(event.attr.config))
      events_[formatted("{}:{}", format->system, format->name)].push_back(event.index);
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
  rules_.namers.push_back(std::move(namer));
  return static_cast<u8>(rules_.namers.size() - 1);
}

u8 SpanRuleBuilder::add_names(NameTable names, std::string prefix) {
  return add_namer([names = std::move(names), prefix = std::move(prefix)](u64 value) {
    const auto known = names.find(value);
    return known != names.end() ? known->second : formatted("{}{:#x}", prefix, value);
  });
}

void SpanRuleBuilder::on(std::string_view tracepoint, SpanAction action, const KeyReader& read_key,
                         const ActionReader& read_action) {
  const auto found = events_.find(tracepoint);
  if (found == events_.end()) return;
  for (const EventIndex event : found->second) {
    SpanRule& rule = rules_.of_event[raw(event)];
    rule = {action, read_action, read_key, rule.vcpu};
  }
}

void SpanRuleBuilder::take_vcpu_from(std::string_view field_name) {
  for (const auto& [tracepoint, events] : events_) {
    for (const EventIndex event : events)
      rules_.of_event[raw(event)].vcpu = field(tracepoint, field_name);
  }
}

SpanRules SpanRuleBuilder::finish(std::string title) {
  for (const RecordedEvent& event : recording_.events) {
    if (rules_.of_event[raw(event.index)].action != SpanAction::none &&
        !(event.attr.samples(PERF_SAMPLE_TIME) && event.attr.samples(PERF_SAMPLE_TID))) {
      throw Error(formatted("samples of '{}' have no time or no thread", event.name),
                  "Record again with -T.");
    }
  }
  rules_.title = std::move(title);
  return std::move(rules_);
}

SpanRules latency_rules(const Recording& recording, const std::string& begin,
                        const std::string& end, const std::optional<std::string>& field) {
  SpanRuleBuilder rules(recording);
  const TracepointFormat& first = require_tracepoint(rules, recording, begin);
  require_tracepoint(rules, recording, end);
  KeyReader key;
  if (field) {
    key = key_from(rules, require_field(first, *field), recording.header.order);
  } else {
    const u8 namer = rules.add_names({{0, printable(begin)}});
    key = [namer](Bytes) { return SpanKey{namer}; };
  }
  rules.on(end, SpanAction::end);
  // A tracepoint that is both gives the time from each hit to the next.
  const SpanAction action = begin == end ? SpanAction::access : SpanAction::begin;
  rules.on(begin, action, key);
  return rules.finish(field ? printable(*field) : "Event");
}

}  // namespace reperf
