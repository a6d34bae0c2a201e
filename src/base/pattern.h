#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace reperf {

/// A POSIX extended regular expression. Copies are cheap, and any thread may use one.
class Pattern {
 public:
  /// Throws Error if the text is not an expression.
  explicit Pattern(const std::string& text, bool ignores_case = false);

  /// Whether any part of `subject` fits.
  [[nodiscard]] bool matches(std::string_view subject) const;

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace reperf
