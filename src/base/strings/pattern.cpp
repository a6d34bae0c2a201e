#include "base/strings/pattern.h"

#include <regex.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

struct Pattern::Compiled {
  Compiled(const std::string& text, int flags)
      : is_valid(::regcomp(&expression, text.c_str(), flags) == 0) {}
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() {
    if (is_valid) ::regfree(&expression);
  }

  regex_t expression{};
  bool is_valid;
};

Pattern::Pattern(std::string_view text, std::string_view example) {
  std::optional<Pattern> pattern = compile(text);
  if (!pattern) {
    throw Error(formatted("'{}' is not a regular expression", printable(text)),
                formatted("Write a part of the name, or an expression such as '{}'.", example));
  }
  *this = std::move(*pattern);
}

std::optional<Pattern> Pattern::compile(std::string_view text, bool ignores_case) {
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(
      std::string(text), REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0));
  return pattern.compiled_->is_valid ? std::optional(std::move(pattern)) : std::nullopt;
}

bool Pattern::is_affordable(std::string_view pattern) {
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

bool Pattern::matches(std::string_view subject) const {
  return ::regexec(&compiled_->expression, std::string(subject).c_str(), 0, nullptr, 0) == 0;
}

}  // namespace reperf
