#include "base/pattern.h"

#include <regex.h>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {

struct Pattern::Compiled {
  Compiled(const std::string& text, int flags) {
    if (::regcomp(&expression, text.c_str(), flags) != 0) {
      throw Error(formatted("'{}' is not a regular expression", printable(text)),
                  "Write a part of the name, or an expression such as '^(malloc|free)$'.");
    }
  }
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() { ::regfree(&expression); }

  regex_t expression{};
};

Pattern::Pattern(const std::string& text, bool ignores_case)
    : compiled_(std::make_shared<const Compiled>(
          text, REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0))) {}

bool Pattern::matches(std::string_view subject) const {
  return ::regexec(&compiled_->expression, std::string(subject).c_str(), 0, nullptr, 0) == 0;
}

}  // namespace reperf
