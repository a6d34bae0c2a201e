#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace reperf {

/// A POSIX extended regular expression. Copies are cheap, and any thread may use one.
class Pattern {
 public:
  /// Throws Error, with the example in its fix, if the text is not an expression.
  explicit Pattern(std::string_view text, std::string_view example = "^(malloc|free)$");
  /// Nothing in place of that error.
  static std::optional<Pattern> compile(std::string_view text, bool ignores_case = false);
  /// For text that is still being typed, or comes from a file. regcomp copies what is repeated or
  /// follows an anchor, and back-references take exponential time, so a few bytes can take all
  /// memory.
  static bool is_affordable(std::string_view pattern);

  /// Whether any part of `subject` fits.
  [[nodiscard]] bool matches(std::string_view subject) const;

 private:
  struct Compiled;

  Pattern() = default;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace reperf
