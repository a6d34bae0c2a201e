#include "format/metrics/cpu_pattern.h"

#include <algorithm>
#include <string>

#include "base/strings/formatted.h"
#include "base/strings/pattern.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

bool matches_midr(u64 pattern, u64 midr) {
  constexpr u64 kRevision = 0x00f0000f;
  return (pattern & ~kRevision) == (midr & ~kRevision) &&
         (midr & kRevision) >= (pattern & kRevision);
}

/// A recording has "GenuineIntel,6,143,8" for GenuineIntel-6-8F-8.
std::string in_mapfile_form(std::string_view cpu_id) {
  const auto fields = split(cpu_id, ",");
  if (fields.size() != 4) return std::string(cpu_id);
  return formatted("{}-{}-{:X}-{:X}", fields[0], fields[1],
                   parse_integer<u32>(fields[2]).value_or(0),
                   parse_integer<u32>(fields[3]).value_or(0));
}

bool names_stepping(std::string_view pattern) {
  int brackets = 0;
  int hyphens = 0;
  for (const char letter : pattern) {
    if (letter == '[' || letter == ']') brackets += letter == '[' ? 1 : -1;
    if (letter == '-' && brackets == 0) ++hyphens;
  }
  return hyphens >= 3;
}

bool matches_whole(std::string_view pattern, const std::string& text) {
  constexpr size_t kLongestPattern = 200;
  const std::string whole = formatted("^({})$", pattern);
  if (pattern.size() > kLongestPattern || !Pattern::is_affordable(whole)) return false;
  const auto compiled = Pattern::compile(whole);
  return compiled && compiled->matches(text);
}

}  // namespace

bool matches_cpu_id(std::string_view pattern, std::string_view cpu_id) {
  if (pattern.starts_with("0x")) {
    const auto wanted = parse_number(pattern);
    const auto midr = parse_number(cpu_id);
    return wanted && midr && matches_midr(*wanted, *midr);
  }
  std::string id = in_mapfile_form(cpu_id);
  if (std::count(id.begin(), id.end(), '-') == 3 && !names_stepping(pattern))
    id.resize(id.rfind('-'));
  // Most rows of a mapfile name one model, and compiling them all would take milliseconds.
  if (pattern.find_first_of("[(.|^$+*?") == std::string_view::npos)
    return !id.empty() && pattern == id;
  return matches_whole(pattern, id);
}

}  // namespace reperf
