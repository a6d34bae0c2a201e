#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/strings/text_buffer.h"

namespace reperf {

/// Literal text, and the conversion of the kernel's printf that follows it, if any.
struct PrintfPiece {
  /// Stands for a width or a precision that is the next argument.
  static constexpr int kFromArgument = -2;
  static constexpr int kUnset = -1;
  /// Wider fields could only serve to exhaust memory.
  static constexpr int kMaxWidth = 1024;

  std::string literal;
  /// Such as 'd'; NUL if the pattern ends with the literal.
  char conversion = '\0';
  /// For 'p', the letters that say what is pointed to.
  std::string pointer_kind;
  /// The bytes of an integer argument.
  u32 size = 4;
  int width = kUnset;
  int precision = kUnset;
  bool left = false;
  bool zeros = false;
  bool alternate = false;
  char positive_sign = '\0';
};

/// Nothing if the pattern has a conversion that we do not know.
std::optional<std::vector<PrintfPiece>> parse_printf_pattern(std::string_view pattern,
                                                             u32 long_size);

/// Writes an integer as the piece says, with this width and precision.
void write_integer(TextBuffer& out, const PrintfPiece& piece, u64 value, int width, int precision);

}  // namespace reperf
