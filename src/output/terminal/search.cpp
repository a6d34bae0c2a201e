#include "output/terminal/search.h"

#include <algorithm>
#include <cctype>

#include "base/pattern.h"
#include "base/text.h"

namespace reperf {
namespace {

/// regcomp copies what is repeated or follows an anchor, and back-references take exponential time.
/// So a few keystrokes could take all memory, or freeze the screen.
bool is_affordable_pattern(std::string_view pattern) {
  constexpr u64 kMostCopies = 256;
  constexpr u64 kMostOptionalParts = 1024;
  u64 copies = 1;
  u64 optional_parts = 0;
  for (size_t at = 0; at < pattern.size() && copies <= kMostCopies; ++at) {
    const char letter = pattern[at];
    if (letter == '\\' && ++at < pattern.size()) {
      if (std::isdigit(static_cast<u8>(pattern[at])) != 0) return false;
      if (std::string_view("bB<>`'").find(pattern[at]) != std::string_view::npos) copies *= 2;
    } else if (letter == '{') {
      u64 most = 1;
      for (const std::string_view count :
           split(pattern.substr(at, pattern.find('}', at) - at), "{,"))
        most = std::max<u64>(most, parse_integer<u32>(count).value_or(1));
      copies *= most + 1;
    } else if (letter == '+' || letter == '^' || letter == '$') {
      copies *= 2;
    } else if (letter == '*' || letter == '?') {
      ++optional_parts;
    }
  }
  return copies <= kMostCopies && optional_parts * copies <= kMostOptionalParts;
}

}  // namespace

SearchResult search_texts(std::string_view pattern, std::span<const std::string> texts) {
  SearchResult result{std::vector<bool>(texts.size()), {}};
  const std::string wanted = lower_case(pattern);
  for (size_t index = 0; index < texts.size(); ++index)
    result.matches[index] = lower_case(texts[index]).find(wanted) != std::string::npos;
  if (std::find(result.matches.begin(), result.matches.end(), true) != result.matches.end())
    return result;

  if (!is_affordable_pattern(pattern)) {
    result.problem = "As a regular expression it has too many repeats, or a back-reference.";
    return result;
  }
  const auto expression = Pattern::compile(pattern, true);
  if (!expression) result.problem = "It is not a whole regular expression either.";
  for (size_t index = 0; expression && index < texts.size(); ++index)
    result.matches[index] = expression->matches(texts[index]);
  return result;
}

}  // namespace reperf
