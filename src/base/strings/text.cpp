#include "base/strings/text.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <array>
#include <bit>

#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// The bytes of the first character; 0 if it is a control character or not UTF-8.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<u8>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > std::min<size_t>(4, text.size())) return 0;
  u32 code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // The smallest code point of each length. This rules out overlong encodings and C1 controls.
  constexpr auto kLeast = std::to_array<u32>({0xa0, 0x800, 0x10000});
  return code >= kLeast[length - 2] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length
                                                                                            : 0;
}

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

/// Edits needed to turn one word into the other; swapping neighbours is one edit.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector table(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        table[i][j] = i + j;
        continue;
      }
      const size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      table[i][j] =
          std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (const absl::string_view part : absl::StrSplit(
           abseil_view(text), absl::ByAnyChar(abseil_view(separators)), absl::SkipEmpty()))
    parts.emplace_back(part.data(), part.size());
  return parts;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

std::string_view take_word(std::string_view& text) {
  const auto* const first = std::find_if_not(text.begin(), text.end(), is_space);
  const auto* const last = std::find_if(first, text.end(), is_space);
  text = std::string_view(last, text.end());
  return {first, last};
}

std::string_view take_run(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

bool strip_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool strip_end(std::string_view& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text.remove_suffix(end.size());
  return true;
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

std::string_view trim(std::string_view text) {
  const absl::string_view rest = absl::StripAsciiWhitespace(abseil_view(text));
  return {rest.data(), rest.size()};
}

std::string_view without_byte_order_mark(std::string_view text) {
  strip_start(text, "\xef\xbb\xbf");
  return text;
}

bool is_one_of(std::string_view word, std::string_view words) {
  while (!word.empty() && !words.empty()) {
    if (take_until(words, ' ') == word) return true;
  }
  return false;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(abseil_view(text)); }

std::string upper_case(std::string_view text) { return absl::AsciiStrToUpper(abseil_view(text)); }

std::string prefixed_hex(u64 value) { return value == 0 ? "0" : formatted("{:#x}", value); }

std::string to_hex(Bytes bytes) {
  std::string result;
  for (const char byte : bytes) result += formatted("{:02x}", static_cast<u8>(byte));
  return result;
}

std::optional<u64> parse_number(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    return parse_integer<u64>(text.substr(2), 16);
  }
  return parse_integer<u64>(text);
}

std::optional<double> parse_real(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (size_t at = 0; at < text.size();) {
    const size_t length = printable_length(text.substr(at));
    length > 0 ? result.append(text, at, length)
               : result.append(formatted("\\x{:02x}", static_cast<u8>(text[at])));
    at += std::max<size_t>(length, 1);
  }
  return result;
}

std::string suggest(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestWord = 100;
  if (word.size() > kLongestWord) return {};
  const std::string* best = nullptr;
  size_t best_distance = word.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= word.size() + best_distance) continue;
    const size_t distance = edit_distance(lower_case(word), lower_case(candidate));
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best != nullptr ? formatted("Did you mean '{}'? ", *best) : std::string();
}

std::string counted(u64 count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<u64> parse_size(std::string_view text, u64 unit) {
  const size_t power = text.empty() ? std::string_view::npos
                                    : std::string_view("bkmg").find(lower_case(text).back());
  if (power != std::string_view::npos) {
    unit = u64{1} << (10 * power);
    text.remove_suffix(1);
  }
  const auto count = parse_integer<u64>(text);
  u64 size = 0;
  return count && !__builtin_mul_overflow(*count, unit, &size) ? std::optional(size) : std::nullopt;
}

std::string without_separator(std::string_view text, std::string_view separator) {
  std::string result;
  for (size_t at = 0;
       !separator.empty() && (at = text.find(separator)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).push_back('.');
    text.remove_prefix(at + separator.size());
  }
  return result.append(text);
}

}  // namespace reperf
