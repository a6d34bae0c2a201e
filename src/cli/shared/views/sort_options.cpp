#include "cli/shared/views/sort_options.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

constexpr auto kQuantumUnits = word_table<u64>("unit", {{"", kNanosPerSecond},
                                                        {"s", kNanosPerSecond},
                                                        {"ms", kNanosPerMilli},
                                                        {"us", 1000},
                                                        {"ns", 1}});

u64 parse_time_quantum(std::string_view text) {
  const size_t digits = std::min(text.size(), text.find_first_not_of("0123456789. "));
  const auto number = parse_real(trim(text.substr(0, digits)));
  const auto unit = kQuantumUnits.find(trim(text.substr(digits)));
  const double nanos = number && unit ? std::round(*number * static_cast<double>(*unit)) : 0;
  if (nanos < 1 || nanos > 1e18)
    throw Error("the value must be a length of time", "Write a number and s, ms, us or ns.");
  return static_cast<u64>(nanos);
}

}  // namespace

OptionTable SortOptions::options(std::string_view names, std::string_view help) {
  std::vector<std::string_view> keys;
  for (const Key* key : all_keys()) keys.push_back(key->name);
  Option sort = text_option(names, "KEYS", formatted("{}: {}", help, join(keys, ", ")), text_);
  sort.preset = [this](std::string_view text) {
    // Parsed now, so that a mistake is reported as one in the setting.
    parse_sort_keys(text, {{&kSymbolKey}});
    preset_ = text;
  };
  return {
      sort,
      valued("time-quantum", "TIME", "The length of each value of the key time (default: 100ms)",
             [this](std::string_view text) { time_quantum_ = parse_time_quantum(text); })};
}

OptionTable SortOptions::field_options(std::string_view names) {
  shows_figures_ = true;
  std::vector<std::string_view> figures;
  for (u8 figure = raw(Figure::overhead); figure <= raw(Figure::period); ++figure)
    figures.push_back(figure_name(Figure{figure}));
  return {
      text_option(names, "FIELDS",
                  formatted("Only these columns, or with a leading + these too. Like --sort, it "
                            "takes keys, a tracepoint's [EVENT.]FIELD, trace_fields, {}",
                            join(figures, ", ")),
                  fields_),
      flag("raw-trace", "Show tracepoints' values without their print formats", raw_trace_)};
}

OptionTable SortOptions::key_options() {
  return {valued("p,parent", "REGEX", "Also group by the function in the call chain that fits this",
                 [this](std::string_view text) { parent_.emplace(text); }),
          flag("ns", "Show the key time in nanoseconds", nanoseconds_)};
}

void SortOptions::learn_fields_of(const Recording& recording) {
  if (!recording.features.tracing_data.empty()) tracepoints_.emplace(recording);
}

SortKeys SortOptions::keys(std::vector<const Key*> usual) const {
  const TraceEvents* tracepoints = tracepoints_ ? &*tracepoints_ : nullptr;
  SortKeys keys{std::move(usual)};
  keys.raw_trace = raw_trace_;
  if (!text_ && fields_ && !fields_->starts_with('+')) {
    keys.list.clear();
  } else if (prefers_trace_text_ && tracepoints != nullptr && tracepoints->are_all_traced) {
    keys.list.clear();
    if (raw_trace_) {
      for (const Field& field : tracepoints->keys_for("trace_fields", keys))
        keys.list.push_back(field.key);
    }
    if (keys.list.empty()) keys.list = parse_sort_keys("trace", {}).list;
  }
  if (preset_ && keys.has(kSymbolKey) && text_.value_or("+").starts_with('+'))
    keys = parse_sort_keys(*preset_, keys);
  if (text_) keys = parse_sort_keys(*text_, keys, tracepoints);
  if (fields_) keys = parse_fields(*fields_, keys, tracepoints);
  for (const Field& field : keys.order) {
    if (!shows_figures_ && field.figure > Figure::overhead)
      throw Error(formatted("this view cannot sort by the figure '{}'", figure_name(field.figure)),
                  "Leave it out, or use 'reperf report'.");
  }
  if (parent_) keys = keys.with({&kParentKey});
  keys.parent = parent_;
  if (time_quantum_ && !keys.has(kTimeKey))
    throw Error("--time-quantum is for the sort key time", "Add --sort +time.");
  if (nanoseconds_) keys.replace(kTimeKey, kNanosecondTimeKey);
  keys.time_quantum = time_quantum_.value_or(keys.time_quantum);
  return keys;
}

std::vector<const Key*> browser_keys(bool shows_guests) {
  if (shows_guests) return {&kVmKey, &kBinaryKey, &kSymbolKey};
  return {&kBinaryKey, &kSymbolKey};
}

}  // namespace reperf
