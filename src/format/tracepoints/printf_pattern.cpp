#include "format/tracepoints/printf_pattern.h"

#include <algorithm>

#include "base/strings/text.h"

namespace reperf {
namespace {

int take_width(std::string_view& text, int if_absent) {
  if (!take_run(text, "*").empty()) return PrintfPiece::kFromArgument;
  const std::string_view digits = take_run(text, "0123456789");
  return digits.empty() ? if_absent
                        : std::min(parse_integer<int>(digits).value_or(0), PrintfPiece::kMaxWidth);
}

bool take_conversion(std::string_view& text, u32 long_size, PrintfPiece& piece) {
  for (const char flag : take_run(text, "-+ #0")) {
    piece.left = piece.left || flag == '-';
    piece.zeros = piece.zeros || flag == '0';
    piece.alternate = piece.alternate || flag == '#';
    if (flag == '+' || flag == ' ') piece.positive_sign = std::max(piece.positive_sign, flag);
  }
  piece.width = take_width(text, PrintfPiece::kUnset);
  if (!take_run(text, ".").empty()) piece.precision = take_width(text, 0);
  const std::string_view length = take_run(text, "hlLzZtj");
  if (length.starts_with('h')) piece.size = length == "h" ? 2 : 1;
  if (is_one_of(length, "l z Z t")) piece.size = long_size;
  if (is_one_of(length, "ll L j")) piece.size = 8;
  if (text.empty() || std::string_view("diuxXocsp").find(text[0]) == std::string_view::npos)
    return false;
  piece.conversion = text[0];
  text.remove_prefix(1);
  if (piece.conversion == 'p')
    piece.pointer_kind =
        take_run(text, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return true;
}

}  // namespace

std::optional<std::vector<PrintfPiece>> parse_printf_pattern(std::string_view pattern,
                                                             u32 long_size) {
  std::vector<PrintfPiece> pieces(1);
  while (!pattern.empty()) {
    const bool has_conversion = pattern.find('%') != std::string_view::npos;
    pieces.back().literal += take_until(pattern, '%');
    if (has_conversion && pattern.starts_with('%')) {
      pieces.back().literal += '%';
      pattern.remove_prefix(1);
    } else if (has_conversion) {
      if (!take_conversion(pattern, long_size, pieces.back())) return std::nullopt;
      pieces.emplace_back();
    }
  }
  return pieces;
}

void write_integer(TextBuffer& out, const PrintfPiece& piece, u64 value, int width, int precision) {
  const unsigned unused_bits = 64 - 8 * piece.size;
  const bool is_signed = piece.conversion == 'd' || piece.conversion == 'i';
  const i64 extended = static_cast<i64>(value << unused_bits) >> unused_bits;
  const bool negative = is_signed && extended < 0;
  const u64 magnitude =
      negative ? 0 - static_cast<u64>(extended) : value << unused_bits >> unused_bits;
  const int base = piece.conversion == 'o' ? 8 : is_signed || piece.conversion == 'u' ? 10 : 16;

  std::array<char, 24> storage;
  const std::span digits(storage.data(),
                         std::to_chars(storage.begin(), storage.end(), magnitude, base).ptr);
  if (piece.conversion == 'X')
    upper_case({digits.data(), digits.size()}).copy(digits.data(), digits.size());
  std::string_view prefix;
  if (negative) prefix = "-";
  if (is_signed && !negative && piece.positive_sign != '\0') prefix = {&piece.positive_sign, 1};
  if (piece.alternate && magnitude != 0 && base != 10)
    prefix = base == 8 ? "0" : piece.conversion == 'X' ? "0X" : "0x";

  const auto bare = static_cast<int>(prefix.size() + digits.size());
  const bool fills = piece.zeros && !piece.left && precision < 0;
  const int zeros = std::max(0, fills ? width - bare : precision - static_cast<int>(digits.size()));
  const int spaces = std::max(0, width - bare - zeros);
  if (spaces > 0 && !piece.left) out.repeat(' ', spaces);
  out.put(prefix);
  if (zeros > 0) out.repeat('0', zeros);
  out.put({digits.data(), digits.size()});
  if (spaces > 0 && piece.left) out.repeat(' ', spaces);
}

}  // namespace reperf
