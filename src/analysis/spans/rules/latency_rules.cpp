#include "analysis/spans/rules/latency_rules.h"

#include <memory>
#include <mutex>
#include <shared_mutex>

#include <absl/hash/hash.h>
#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/syscalls/syscall_keys.h"
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/tracepoints/trace_expression.h"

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
  // A probe's event has the name that the user typed, and its tracepoint one that was made up.
  const TracepointCatalog catalog(recording.features.tracing_data);
  for (const RecordedEvent& event : recording.events) {
    const TracepointFormat* own = event.name == name ? catalog.of_event(event.attr) : nullptr;
    if (const TracepointFormat* format = own != nullptr ? rules.find(own->full_name()) : nullptr)
      return *format;
  }
  throw Error(formatted("'{}' has no tracepoint '{}'", recording.name, printable(name)),
              "Write SYSTEM:NAME; 'reperf evlist' shows what was recorded.");
}

const TraceField& require_field(const TracepointFormat& format, std::string_view name,
                                std::string_view option = "--field") {
  std::vector<std::string> names;
  for (const TraceField& field : format.fields) {
    if (field.storage != TraceField::Storage::scalar && !field.is_text()) continue;
    if (field.name == name) return field;
    if (!field.name.starts_with("common_")) names.push_back(printable(field.name));
  }
  throw Error(
      formatted("'{}' has no number or text called '{}'", printable(format.name), printable(name)),
      names.empty() ? formatted("Leave out {}.", option)
                    : formatted("{}It has {}.", suggest(name, names), join(names, ", ")));
}

/// Tracepoints keep many addresses as plain integers.
bool holds_address(const TraceField& field) {
  const std::string_view last_word = std::string_view(field.name).substr(field.name.rfind('_') + 1);
  return field.type.find('*') != std::string::npos ||
         (field.size == sizeof(u64) &&
          is_one_of(last_word, "rip ip pc addr address gpa gva hva ipa site func"));
}

/// The table by which the print format names the field's own value; empty if there is none.
NameTable names_in(std::span<const TraceExpression> expressions, const TraceField& field) {
  for (const TraceExpression& expression : expressions) {
    NameTable names;
    if (expression.kind == TraceExpression::Kind::symbolic && !expression.operands.empty() &&
        expression.operands[0].kind == TraceExpression::Kind::field &&
        expression.operands[0].field == &field) {
      for (const auto& [value, name] : expression.names)
        names.emplace(value & NumberField(&field, ByteOrder::native).mask(), printable(name));
    } else {
      names = names_in(expression.operands, field);
    }
    if (!names.empty()) return names;
  }
  return {};
}

SpanLabeler meanings_from(const TracepointFormat& format, const TraceField& field) {
  const auto parsed = parse_print_format(format, sizeof(u64));
  NameTable names = parsed ? names_in(*parsed, field) : NameTable();
  if (names.empty()) return {};
  return [names = std::move(names)](const Session&, std::span<const SpanSubject> subjects,
                                    std::span<SpanLabel> labels) {
    for (size_t index = 0; index < subjects.size(); ++index) {
      const auto known = names.find(subjects[index].key.value);
      if (subjects[index].key && known != names.end()) labels[index].meaning = known->second;
    }
  };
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
  const bool pointer = holds_address(field);
  const u8 namer = rules.add_namer([=, mask = number.mask(), sign = field.is_signed](u64 value) {
    if (pointer) return prefixed_hex(value);
    return sign && value > mask / 2 ? formatted("-{}", mask - value + 1) : std::to_string(value);
  });
  return [=](Bytes data) { return SpanKey{namer, number(data)}; };
}

/// Several values, or a text, are hashed into one. A number compares by its value, whatever its
/// size.
IdentityReader identity_from(const TracepointFormat& format, const std::vector<std::string>& keys,
                             bool of_end, ByteOrder order) {
  std::vector<TraceField> fields;
  for (std::string_view key : keys) {
    const std::string_view first = take_until(key, '=');
    fields.push_back(require_field(format, of_end && !key.empty() ? key : first, "--key"));
  }
  return [fields, order](Bytes data) {
    u64 identity = 0;
    for (const TraceField& field : fields) {
      u64 value = field.is_text()
                      ? std::hash<std::string_view>()(until_nul(field.bytes_in(data, order)))
                      : field.number_in(data, order);
      if (!field.is_text() && field.is_signed && field.size > 0 && field.size < sizeof(u64)) {
        const u64 sign = u64{1} << (8 * field.size - 1);
        value = (value ^ sign) - sign;
      }
      identity = absl::Hash<std::pair<u64, u64>>()({identity, value});
    }
    return identity;
  };
}

}  // namespace

std::string return_probe_of(std::string_view entry) {
  return entry.starts_with("uprobe:") ? formatted("uretprobe{}", entry.substr(entry.find(':')))
                                      : formatted("{}__return", entry);
}

SpanRules latency_rules(const Recording& recording, const LatencyPairs& pairs) {
  const std::string& begin = pairs.begin;
  const std::string& end = pairs.end;
  const std::optional<std::string>& field = pairs.field;
  const std::vector<std::string>& keys = pairs.keys;
  SpanRuleBuilder rules(recording);
  const TracepointFormat& first = require_tracepoint(rules, recording, begin);
  const TracepointFormat& last = require_tracepoint(rules, recording, end);
  KeyReader key;
  if (field) {
    key = key_from(rules, require_field(first, *field), recording.header.order);
  } else {
    const u8 namer = rules.add_names({{0, printable(begin)}});
    key = [namer](Bytes) { return SpanKey{namer}; };
  }
  StepRule opening{&first == &last ? SpanAction::restart : SpanAction::begin, key};
  StepRule closing{SpanAction::end};
  if (!keys.empty()) {
    opening.read_identity = identity_from(first, keys, false, recording.header.order);
    closing.read_identity = identity_from(last, keys, true, recording.header.order);
  }
  rules.on(last.full_name(), closing);
  // A tracepoint that is both gives the time from each hit to the next.
  rules.on(first.full_name(), opening);
  StepAmender amend;
  if (field && is_syscall_number(begin, *field)) amend = separate_32_bit_calls(rules, recording);
  SpanRules result = rules.finish(field ? printable(*field) : "Event");
  result.amend_steps = std::move(amend);
  if (field) result.labeler = meanings_from(first, require_field(first, *field));
  if (result.labeler) result.meaning_title = "Name";
  if (!keys.empty()) result.paired_by = PairedBy::value;
  // A function may call itself before it returns.
  result.nests = keys.empty() && return_probe_of(begin) == end;
  // Any tracepoint can be timed on one vCPU's thread, with --vcpu.
  result.tag_in_name = vcpu_in_name;
  return result;
}

}  // namespace reperf
