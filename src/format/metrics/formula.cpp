#include "format/metrics/formula.h"

#include <cassert>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

size_t operand_count(Formula::Operation operation) {
  if (operation == Formula::Operation::choose) return 3;
  return operation >= Formula::Operation::add ? 2 : 0;
}

}  // namespace

Formula::Formula(std::span<const Step> steps, u32 result, std::span<const std::string> names) {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (size_t at = result + 1; at-- > 0;) {
    for (size_t index = 0; needed[at] && index < operand_count(steps[at].operation); ++index)
      needed[steps[at].operands[index]] = true;
  }

  std::vector<u32> moved_to(result + 1);
  std::map<std::string, u32> event_numbers;
  for (size_t at = 0; at <= result; ++at) {
    if (!needed[at]) continue;
    Step step = steps[at];
    if (step.operation == Operation::unknown_literal) {
      throw Error(formatted("#{} has no value here", printable(names[step.name])),
                  "Write a number in its place. The manual's page on metrics lists the literals.");
    }
    if (step.operation != Operation::number && operand_count(step.operation) == 0) {
      const auto [entry, is_new] =
          event_numbers.emplace(names[step.name], static_cast<u32>(events_.size()));
      if (is_new) events_.push_back(entry->first);
      step.name = entry->second;
    }
    for (u32& operand : step.operands) operand = moved_to[operand];
    moved_to[at] = static_cast<u32>(steps_.size());
    steps_.push_back(step);
  }
  if (events_.size() > kMostFormulaEvents)
    throw Error(formatted("it has more than {} events", kMostFormulaEvents), "Split it.");
}

double Formula::compute(Operation operation, double left, double right) {
  using enum Operation;
  if (operation == both && (left == 0 || right == 0)) return 0;
  if (operation == either && (std::abs(left) > 0 || std::abs(right) > 0)) return 1;
  if (operation == ratio && right == 0) return 0;
  // A count that is missing must not turn into a figure, as max(NaN, 0) would.
  if (std::isnan(left) || std::isnan(right)) return NAN;
  switch (operation) {
    case add: return left + right;
    case subtract: return left - right;
    case multiply: return left * right;
    case divide:
    case ratio: return right == 0 ? NAN : left / right;
    case remainder: return std::fmod(std::trunc(left), std::trunc(right));
    case less: return left < right ? 1 : 0;
    case at_most: return left <= right ? 1 : 0;
    case both: return 1;
    case either: return 0;
    case one_of: return (left == 0) != (right == 0) ? 1 : 0;
    case minimum: return std::min(left, right);
    case maximum: return std::max(left, right);
    default: return NAN;
  }
}

double Formula::evaluate(std::span<const EventReading> readings) const {
  assert(readings.size() == events_.size());
  std::vector<double> values(steps_.size());
  for (size_t at = 0; at < steps_.size(); ++at) {
    const Step& step = steps_[at];
    const double left = values[step.operands[0]];
    const double right = values[step.operands[1]];
    switch (step.operation) {
      case Operation::number: values[at] = step.number; break;
      case Operation::count: values[at] = readings[step.name].count; break;
      case Operation::sources: values[at] = readings[step.name].sources; break;
      case Operation::cpus: values[at] = readings[step.name].cpus; break;
      case Operation::choose: {
        const double condition = values[step.operands[2]];
        values[at] = std::isnan(condition) ? condition : condition != 0 ? left : right;
        break;
      }
      default: values[at] = compute(step.operation, left, right);
    }
  }
  return std::isfinite(values.back()) ? values.back() : NAN;
}

std::string as_formula_name(std::string_view event) {
  std::string name;
  for (const char letter : event) {
    if (letter == '-' || letter == ',' || letter == '=') name += '\\';
    name += letter == '/' ? '@' : letter;
  }
  return name;
}

}  // namespace reperf
