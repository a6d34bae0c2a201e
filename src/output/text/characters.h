#pragma once

// Cutting UTF-8 without splitting a character.

#include <string_view>

namespace reperf {

inline bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/// The whole characters in the first `size` bytes.
inline std::string_view cut_to_bytes(std::string_view text, size_t size) {
  while (size > 0 && size < text.size() && continues_character(text[size])) --size;
  return text.substr(0, size);
}

/// The bytes that so many characters take at the start of the text.
inline size_t bytes_of_characters(std::string_view text, size_t count) {
  size_t at = 0;
  for (; at < text.size(); ++at) {
    if (!continues_character(text[at]) && count-- == 0) break;
  }
  return at;
}

}  // namespace reperf
