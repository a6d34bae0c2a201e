#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace reperf {

/// "a, b or c". `default_word`, if it is among them, is marked "(default)".
std::string list_alternatives(std::span<const std::string_view> words,
                              std::string_view default_word = {});

/// The error for a word that is none of `words`, with the nearest of them as a suggestion.
Error unknown_word(std::string_view noun, std::string_view word,
                   std::span<const std::string_view> words);

/// The words for a choice and the value that each stands for. Several words may share a value.
/// Make one with `word_table`.
template <class Value, size_t Size>
struct WordTable {
  /// What is chosen, as in "there is no format 'svg'".
  std::string_view noun;
  std::array<std::string_view, Size> words{};
  std::array<Value, Size> values{};

  [[nodiscard]] constexpr std::optional<Value> find(std::string_view word) const {
    const auto index = static_cast<size_t>(std::ranges::find(words, word) - words.begin());
    return index < Size ? std::optional(values[index]) : std::nullopt;
  }

  /// Throws Error for an unknown word.
  [[nodiscard]] Value parse(std::string_view word) const {
    if (const auto value = find(word)) return *value;
    throw unknown_word(noun, word, words);
  }

  /// The first word for the value; empty if it has none.
  [[nodiscard]] constexpr std::string_view word_for(const std::optional<Value>& value) const {
    for (size_t index = 0; index < Size; ++index) {
      if (values[index] == value) return words[index];
    }
    return {};
  }
};

template <class Value, size_t Size>
constexpr WordTable<Value, Size> word_table(
    std::string_view noun,
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): only an array deduces its size from braces.
    const std::pair<std::string_view, Value> (&rows)[Size]) {
  WordTable<Value, Size> table{noun};
  for (size_t index = 0; index < Size; ++index) {
    table.words[index] = rows[index].first;
    table.values[index] = rows[index].second;
  }
  return table;
}

}  // namespace reperf
