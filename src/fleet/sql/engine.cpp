#include "fleet/sql/engine.h"

#include <algorithm>

#include "base/strings/text.h"

namespace reperf {
namespace {

/// Spark also replaces ${NAME} inside literals, before it parses them.
std::string_view escape_in_literal(const char& character, Dialect dialect) {
  if (character == '\'') return dialect == Dialect::spark ? "\\'" : "''";
  if (dialect == Dialect::spark && character == '\\') return "\\\\";
  if (dialect == Dialect::spark && character == '$') return "\\u0024";
  return {&character, 1};
}

}  // namespace

bool mentions_any(std::string_view words, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return words.find(phrase) != std::string_view::npos;
  });
}

std::string sql_text(std::string_view text, Dialect dialect) {
  std::string literal = "'";
  for (const char& character : printable(text)) literal += escape_in_literal(character, dialect);
  return literal + '\'';
}

}  // namespace reperf
