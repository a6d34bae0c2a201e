#include <cctype>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/metrics/cpu_pattern.h"
#include "format/metrics/formula.h"

// Operators, loosest first:
//
//     a if condition else b      nests to the right
//     |    ^    &                logical
//     <  >  <=  >=
//     +  -
//     *  /  %
//     -a
//
// The parser writes steps as it goes, and computes at once those whose operands are numbers. A
// metric that is named is parsed in place, once, however often it is named. So a chain of metrics
// that each name the next twice stays small.

namespace reperf {
namespace {

using FormulaOperation = Formula::Operation;

struct InfixOperator {
  std::string_view sign;
  int binding;
  FormulaOperation operation;
  bool swaps = false;
};

/// A sign that starts another stands after it. Intel's files have the doubled and spaced ones.
constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {"||", 1, FormulaOperation::either},
    {"|", 1, FormulaOperation::either},
    {"^", 2, FormulaOperation::one_of},
    {"&&", 3, FormulaOperation::both},
    {"&", 3, FormulaOperation::both},
    {"<=", 4, FormulaOperation::at_most},
    {"< =", 4, FormulaOperation::at_most},
    {">=", 4, FormulaOperation::at_most, true},
    {"> =", 4, FormulaOperation::at_most, true},
    {"<", 4, FormulaOperation::less},
    {">", 4, FormulaOperation::less, true},
    {"+", 5, FormulaOperation::add},
    {"-", 5, FormulaOperation::subtract},
    {"*", 6, FormulaOperation::multiply},
    {"/", 6, FormulaOperation::divide},
    {"%", 6, FormulaOperation::remainder},
});

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_.:@?\\").find(letter) != std::string_view::npos;
}

/// The length of the name that starts the text. Between two '@', nothing needs a backslash.
size_t name_length(std::string_view text) {
  size_t length = 0;
  for (bool in_terms = false; length < text.size(); ++length) {
    const char letter = text[length];
    if (!is_name_letter(letter) && !(in_terms && (letter == '-' || letter == ',' || letter == '=')))
      break;
    if (letter == '@') in_terms = !in_terms;
    if (letter == '\\' && length + 1 < text.size()) ++length;
  }
  return length;
}

std::string event_spelled(std::string_view name) {
  std::string event;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '\\' && at + 1 < name.size()) {
      event += name[++at];
    } else {
      event += name[at] == '@' ? '/' : name[at];
    }
  }
  return event;
}

class FormulaParser {
 public:
  explicit FormulaParser(const FormulaScope& scope) : scope_(scope) {}

  /// Returns the step that holds the result.
  u32 parse_whole(std::string_view text) {
    length_ += text.size();
    if (length_ > kLongestFormula)
      throw Error(formatted("it is longer than {} characters", kLongestFormula), "Shorten it.");
    const std::string_view outer = std::exchange(rest_, text);
    const u32 result = conditional();
    if (!trim(rest_).empty()) throw expected("an operator");
    rest_ = outer;
    return result;
  }

  [[nodiscard]] const std::vector<Formula::Step>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  u32 conditional() {
    if (++depth_ > kDeepestFormula)
      throw Error(formatted("it is nested more than {} deep", kDeepestFormula), "Simplify it.");
    u32 result = infix(1);
    if (take_keyword("if")) {
      const u32 condition = infix(1);
      if (!take_keyword("else")) throw expected("'else'");
      const u32 otherwise = conditional();
      if (const auto known = constant(condition); known && !std::isnan(*known)) {
        result = *known != 0 ? result : otherwise;
      } else {
        result = add({FormulaOperation::choose, {result, otherwise, condition}});
      }
    }
    --depth_;
    return result;
  }

  u32 infix(int loosest) {
    u32 left = operand();
    for (;;) {
      skip_spaces();
      const auto* const found =
          std::find_if(kInfixOperators.begin(), kInfixOperators.end(),
                       [&](const InfixOperator& each) { return rest_.starts_with(each.sign); });
      if (found == kInfixOperators.end() || found->binding < loosest) return left;
      rest_.remove_prefix(found->sign.size());
      const u32 right = infix(found->binding + 1);
      left = found->swaps ? combine(found->operation, right, left)
                          : combine(found->operation, left, right);
    }
  }

  u32 operand() {
    bool negated = false;
    while (take_sign('-')) negated = !negated;
    const u32 value = primary();
    return negated ? combine(FormulaOperation::subtract, number(0), value) : value;
  }

  u32 primary() {
    if (take_sign('(')) return closed(conditional());
    if (take_sign('#')) {
      const std::string name = lower_case(take_name());
      const auto value = scope_.literal ? scope_.literal(name) : std::nullopt;
      return value ? number(*value) : named(FormulaOperation::unknown_literal, name);
    }
    if (const auto value = take_number()) return number(*value);
    const std::string name = take_name();
    return take_sign('(') ? closed(call(name)) : metric_or_event(name);
  }

  u32 call(const std::string& function) {
    if (function == "source_count") return named(FormulaOperation::sources, take_name());
    if (function == "aggr_nr") return named(FormulaOperation::cpus, take_name());
    if (function == "has_event") return number(has_event(take_name()) ? 1 : 0);
    if (function == "strcmp_cpuid_str")
      return number(matches_cpu_id(take_name(), scope_.cpu_id) ? 1 : 0);
    if (!is_one_of(function, "min max d_ratio")) {
      throw Error(formatted("there is no function '{}'", printable(function)),
                  "The functions are min, max, d_ratio, source_count, aggr_nr, has_event and "
                  "strcmp_cpuid_str.");
    }
    const u32 left = conditional();
    if (!take_sign(',')) throw expected("','");
    return combine(function == "min"   ? FormulaOperation::minimum
                   : function == "max" ? FormulaOperation::maximum
                                       : FormulaOperation::ratio,
                   left, conditional());
  }

  u32 metric_or_event(const std::string& name) {
    const std::string* formula = scope_.formula_of ? scope_.formula_of(name) : nullptr;
    if (formula == nullptr) return named(FormulaOperation::count, name);
    const auto [entry, is_new] = metrics_.try_emplace(formula);
    if (is_new) entry->second = parse_whole(*formula);
    if (const std::optional<u32> result = entry->second) return *result;
    if (has_event(name)) return named(FormulaOperation::count, name);
    throw Error(formatted("'{}' is defined in terms of itself", printable(name)),
                "Give the metric another name than its events, and name no metric in a circle.");
  }

  u32 combine(FormulaOperation operation, u32 left, u32 right) {
    const auto first = constant(left);
    const auto second = constant(right);
    const bool is_logical =
        operation == FormulaOperation::both || operation == FormulaOperation::either;
    // One operand can decide a logical operation.
    const double value = Formula::compute(operation, first.value_or(NAN), second.value_or(NAN));
    if ((first && second) || (is_logical && !std::isnan(value))) return number(value);
    return add({operation, {left, right}});
  }

  [[nodiscard]] std::optional<double> constant(u32 step) const {
    return steps_[step].operation == FormulaOperation::number ? std::optional(steps_[step].number)
                                                              : std::nullopt;
  }

  u32 add(const Formula::Step& step) {
    steps_.push_back(step);
    return static_cast<u32>(steps_.size() - 1);
  }

  u32 number(double value) { return add({.number = value}); }

  u32 named(FormulaOperation operation, std::string name) {
    names_.push_back(std::move(name));
    return add({.operation = operation, .name = static_cast<u32>(names_.size() - 1)});
  }

  u32 closed(u32 step) {
    if (!take_sign(')')) throw expected("')'");
    return step;
  }

  [[nodiscard]] bool has_event(const std::string& name) const {
    return scope_.has_event && scope_.has_event(name);
  }

  void skip_spaces() { take_run(rest_, " \t\r\n"); }

  bool take_sign(char sign) {
    skip_spaces();
    return strip_start(rest_, {&sign, 1});
  }

  bool take_keyword(std::string_view word) {
    skip_spaces();
    if (rest_.substr(0, name_length(rest_)) != word) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::optional<double> take_number() {
    if (take_keyword("NaN") || take_keyword("nan")) return NAN;
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    const std::string_view after = rest_.substr(end - rest_.data());
    if (error != std::errc{} || !std::isfinite(value) || name_length(after) > 0)
      return std::nullopt;
    rest_ = after;
    return value;
  }

  /// perf wants page\-faults. Here a bare hyphen is part of the name too, if that makes an event.
  std::string take_name() {
    constexpr size_t kMostHyphens = 5;
    skip_spaces();
    size_t length = name_length(rest_);
    if (length == 0 || is_one_of(rest_.substr(0, length), "if else"))
      throw expected("an event or a number");
    for (size_t end = length, hyphens = 0;
         hyphens < kMostHyphens && rest_.substr(end).starts_with('-'); ++hyphens) {
      const size_t part = name_length(rest_.substr(end + 1));
      if (part == 0) break;
      end += 1 + part;
      if (has_event(event_spelled(rest_.substr(0, end)))) length = end;
    }
    const std::string_view name = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return event_spelled(name);
  }

  [[nodiscard]] Error expected(std::string_view what) const {
    constexpr size_t kShown = 24;
    const std::string_view place = trim(rest_);
    return Error(
        place.empty()
            ? formatted("{} is missing at its end", what)
            : formatted("{} is missing before '{}{}'", what, printable(place.substr(0, kShown)),
                        place.size() > kShown ? "..." : ""),
        "A formula reads like 1000 * branch-misses / instructions; write cpu/event=0x3c/ as "
        "cpu@event=0x3c@.");
  }

  const FormulaScope& scope_;
  std::string_view rest_;
  size_t length_ = 0;
  unsigned depth_ = 0;
  std::vector<Formula::Step> steps_;
  std::vector<std::string> names_;
  /// The result of each metric that was named; nothing while it is being parsed.
  std::map<const std::string*, std::optional<u32>> metrics_;
};

}  // namespace

Formula Formula::parse(std::string_view text, const FormulaScope& scope) {
  FormulaParser parser(scope);
  const u32 result = parser.parse_whole(text);
  return {parser.steps(), result, parser.names()};
}

}  // namespace reperf
