#include "output/terminal/search.h"

#include <algorithm>

#include "base/strings/pattern.h"
#include "base/strings/text.h"

namespace reperf {

SearchResult search_texts(std::string_view pattern, std::span<const std::string> texts) {
  SearchResult result{std::vector<bool>(texts.size()), {}};
  const std::string wanted = lower_case(pattern);
  for (size_t index = 0; index < texts.size(); ++index)
    result.matches[index] = lower_case(texts[index]).find(wanted) != std::string::npos;
  if (std::find(result.matches.begin(), result.matches.end(), true) != result.matches.end())
    return result;

  if (!Pattern::is_affordable(pattern)) {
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
