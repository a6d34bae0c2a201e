#include "kernel/events/event_settings.h"

#include <limits>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

constexpr std::string_view kModifiers = "ukhGHIpPSDWe";
constexpr std::string_view kCommonTerms =
    "config config1 config2 config3 name period freq time call-graph stack-size max-stack inherit "
    "no-inherit percore";
constexpr u32 kMostPrecise = 3;

u64 number_of(const TermText& term, u64 most = std::numeric_limits<u64>::max()) {
  if (!term.value) return 1;
  const auto number = parse_number(*term.value);
  if (!number || *number > most) {
    throw SyntaxError(
        *term.value,
        formatted("'{}' is not a valid number for '{}'", printable(*term.value), term.key),
        "Write it in decimal, or in hexadecimal after 0x.");
  }
  return *number;
}

bool apply_common_term(EventSpec& event, const TermText& term) {
  EventTerms& terms = event.terms;
  if (u64* word = config_word(event.attr, term.key)) {
    *word = number_of(term);
  } else if (term.key == "name" && term.value) {
    event.name = *term.value;
  } else if (term.key == "period") {
    terms.period = number_of(term, std::numeric_limits<i64>::max());
  } else if (term.key == "freq") {
    terms.frequency = number_of(term);
  } else if (term.key == "time") {
    terms.time = number_of(term, 1) != 0;
  } else if (term.key == "percore") {
    terms.per_core = number_of(term, 1) != 0;
  } else if (term.key == "max-stack") {
    terms.max_stack = static_cast<u16>(number_of(term, std::numeric_limits<u16>::max()));
  } else if (term.key == "inherit" || term.key == "no-inherit") {
    terms.inherit = (number_of(term, 1) != 0) == (term.key == "inherit");
  } else if (term.key == "call-graph") {
    const std::string_view mode = term.value.value_or(term.key);
    terms.call_graph = parse_call_graph_mode(mode);
    if (!terms.call_graph)
      throw SyntaxError(mode, "unknown kind of call graph", "Write fp, dwarf, lbr or no.");
  } else if (term.key == "stack-size") {
    terms.stack_size = static_cast<u32>(number_of(term, kLargestStackCopy));
  } else {
    return false;
  }
  return true;
}

bool apply_field(EventSpec& event, const TermText& term, const Pmu& pmu) {
  try {
    return pmu.has_field(term.key) && pmu.set_field(term.key, number_of(term), event.attr);
  } catch (const SyntaxError&) {
    throw;
  } catch (const Error& error) {
    throw SyntaxError(term.value.value_or(term.key), error.what(), error.fix());
  }
}

/// Applies the terms that a PMU's alias stands for. The user's own are applied afterwards, so they
/// win. A value of "?" in sysfs means that the user must give one.
void apply_alias(EventSpec& event, const PmuAlias& alias, const TermText& mention,
                 std::span<const TermText> written, const Pmu& pmu) {
  event.scale = alias.scale;
  event.unit = alias.unit;
  event.gauge = alias.gauge;
  for (const TermText& term : split_terms(alias.terms)) {
    if (term.value != "?") {
      if (!apply_common_term(event, term)) apply_field(event, term, pmu);
    } else if (std::none_of(written.begin(), written.end(),
                            [&](const TermText& own) { return own.key == term.key; })) {
      throw SyntaxError(mention.key, formatted("'{}' needs a value for '{}'", alias.name, term.key),
                        formatted("Write {}/{},{}=VALUE/.", pmu.name(), alias.name, term.key));
    }
  }
}

std::optional<PmuAlias> alias_named_by(const TermText& term, const Pmu& pmu) {
  if (!term.value) return pmu.find_alias(term.key);
  return term.key == "event" && !parse_number(*term.value) ? pmu.find_alias(*term.value)
                                                           : std::nullopt;
}

/// "r1a8" and "r0x1a8" stand for config=0x1a8.
bool apply_raw_code(EventSpec& event, const TermText& term) {
  if (term.value || !term.key.starts_with('r')) return false;
  const auto code = parse_integer<u64>(term.key.substr(term.key.starts_with("r0x") ? 3 : 1), 16);
  if (code) event.attr.config = *code;
  return code.has_value();
}

SyntaxError unknown_term(const TermText& term, const Pmu* pmu) {
  std::vector<std::string> valid = pmu != nullptr ? pmu->field_names() : std::vector<std::string>();
  for (const std::string_view common : split(kCommonTerms, " ")) valid.emplace_back(common);
  const std::string list = join(valid, ", ");
  if (pmu != nullptr) {
    for (std::string& alias : pmu->alias_names()) valid.push_back(std::move(alias));
  }
  return {term.key, formatted("unknown term '{}'", printable(term.key)),
          formatted("{}The terms are {}.", suggest(term.key, valid), list)};
}

}  // namespace

bool looks_like_modifiers(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kModifiers) == std::string_view::npos;
}

void apply_modifiers(EventSpec& event, std::string_view own, std::string_view of_group) {
  using enum AttrFlag;
  EventAttr& attr = event.attr;
  for (const std::string_view modifiers : {own, of_group}) {
    if (const size_t bad = modifiers.find_first_not_of(kModifiers); bad != std::string_view::npos) {
      throw SyntaxError(modifiers.substr(bad),
                        formatted("unknown modifier '{}'", printable(modifiers.substr(bad, 1))),
                        "The modifiers are u k h G H I p P S D W e.");
    }
    attr.precise_ip += static_cast<u32>(std::count(modifiers.begin(), modifiers.end(), 'p'));
    if (attr.precise_ip > kMostPrecise)
      throw SyntaxError(modifiers, "too many 'p' modifiers",
                        "Write ppp, or P for the best that works.");
  }
  const std::string all = std::string(own).append(of_group);
  const auto any_of = [&](std::string_view letters) {
    return all.find_first_of(letters) != std::string::npos;
  };

  event.levels_chosen = any_of("ukh");
  if (event.levels_chosen) {
    attr.set(exclude_user, !any_of("u"));
    attr.set(exclude_kernel, !any_of("k"));
    attr.set(exclude_hv, !any_of("h"));
  }
  event.guests_chosen = any_of("GH");
  attr.set(exclude_guest, !any_of("G"));
  attr.set(exclude_host, any_of("G") && !any_of("H"));
  attr.set(exclude_idle, any_of("I"));
  attr.set(pinned, any_of("D"));
  attr.set(exclusive, any_of("e"));
  event.highest_precision = any_of("P");
  if (event.highest_precision) attr.precise_ip = kMostPrecise;
  event.sample_reads = any_of("S");
  event.weak_group = any_of("W");
}

void apply_terms(EventSpec& event, std::string_view text, const Pmu* pmu) {
  std::vector<TermText> terms = split_terms(text);
  for (auto term = terms.begin(); pmu != nullptr && term != terms.end(); ++term) {
    if (const auto alias = alias_named_by(*term, *pmu)) {
      apply_alias(event, *alias, *term, terms, *pmu);
      terms.erase(term);
      break;
    }
  }
  for (const TermText& term : terms) {
    if (apply_common_term(event, term)) continue;
    if (pmu == nullptr || !(apply_field(event, term, *pmu) || apply_raw_code(event, term)))
      throw unknown_term(term, pmu);
  }
  if (event.attr.config3 != 0) event.attr.size = EventAttr::kSizeWithConfig3;
}

std::optional<CallGraph> parse_call_graph_mode(std::string_view name) {
  constexpr auto kModes =
      word_table<CallGraph>("kind of call graph", {{"auto", CallGraph::automatic},
                                                   {"fp", CallGraph::frame_pointers},
                                                   {"dwarf", CallGraph::dwarf},
                                                   {"lbr", CallGraph::branch_records},
                                                   {"no", CallGraph::none}});
  return kModes.find(name);
}

}  // namespace reperf
