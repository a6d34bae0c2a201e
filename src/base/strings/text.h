#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/strings/str_join.h>

#include "base/types.h"

namespace reperf {

/// Abseil may be built with a string_view of its own, to which the standard one does not convert.
inline absl::string_view abseil_view(std::string_view text) { return {text.data(), text.size()}; }

/// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Whether `word` is one of the space-separated `words`. For a choice among words, use WordTable.
bool is_one_of(std::string_view word, std::string_view words);

/// Removes and returns what stands before the first separator, and drops the separator.
std::string_view take_until(std::string_view& text, char separator);

/// Removes and returns the next run of characters other than white space.
std::string_view take_word(std::string_view& text);

/// Removes and returns the run of those characters at the start.
std::string_view take_run(std::string_view& text, std::string_view characters);

/// These remove the start or the end if the text has it, and say whether it had.
bool strip_start(std::string_view& text, std::string_view start);
bool strip_end(std::string_view& text, std::string_view end);

bool starts_with_any(std::string_view text, std::span<const std::string_view> starts);

std::string_view trim(std::string_view text);
/// Drops the UTF-8 byte order mark with which Windows editors may start a file.
std::string_view without_byte_order_mark(std::string_view text);
std::string_view base_name(std::string_view path);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string to_hex(Bytes bytes);
/// The text with a dot for each separator in it, so that it stays one cell of a table.
std::string without_separator(std::string_view text, std::string_view separator);

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  return absl::StrJoin(parts, abseil_view(separator),
                       [](std::string* out, const auto& part) { out->append(part); });
}

/// The number that makes up the whole text, if there is one and it fits.
template <std::integral T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// As printf's %#x, which writes zero without the prefix.
std::string prefixed_hex(u64 value);

/// Decimal, or hexadecimal after "0x".
std::optional<u64> parse_number(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// The text with control characters and bytes that are not UTF-8 written as \xNN, so that it cannot
/// steer a terminal or forge a line of output.
std::string printable(std::string_view text);

/// "Did you mean 'X'? " for the candidate nearest to a misspelt word, or nothing if none is near.
std::string suggest(std::string_view word, const std::vector<std::string>& candidates);

/// "1 sample" or "2 samples".
std::string counted(u64 count, std::string_view noun);

/// Bytes, from a number with B, K, M or G after it; without, the number counts `unit`s.
std::optional<u64> parse_size(std::string_view text, u64 unit = 1);

}  // namespace reperf
