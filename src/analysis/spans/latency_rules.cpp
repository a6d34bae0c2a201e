#include "analysis/spans/latency_rules.h"

#include <memory>
#include <mutex>
#include <shared_mutex>

#include "analysis/spans/kvm_rules.h"
#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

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
  rules.on(end, {SpanAction::end});
  // A tracepoint that is both gives the time from each hit to the next.
  rules.on(begin, {begin == end ? SpanAction::restart : SpanAction::begin, key});
  SpanRules result = rules.finish(field ? printable(*field) : "Event");
  // Any tracepoint can be timed on one vCPU's thread, with --vcpu.
  result.tag_in_name = vcpu_in_name;
  return result;
}

}  // namespace reperf
