#include "base/strings/word_table.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

std::string list_alternatives(std::span<const std::string_view> words,
                              std::string_view default_word) {
  std::string list;
  for (const std::string_view& word : words) {
    if (!list.empty()) list += &word == &words.back() ? " or " : ", ";
    list.append(word).append(word == default_word ? " (default)" : "");
  }
  return list;
}

Error unknown_word(std::string_view noun, std::string_view word,
                   std::span<const std::string_view> words) {
  return Error(formatted("there is no {} '{}'", noun, printable(word)),
               formatted("{}Write {}.", suggest(word, {words.begin(), words.end()}),
                         list_alternatives(words)));
}

}  // namespace reperf
