#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace reperf {

/// Takes finished text, from one thread at a time.
using Sink = std::function<void(std::string_view)>;

/// Builds text for the paths that write millions of lines, where even fmt's parsing of a pattern
/// would dominate. A width is a minimum.
class TextBuffer {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view text() const { return {storage_.data(), size_}; }

  void put(char c) { *extend(1) = c; }
  void put(std::string_view text) {
    if (!text.empty()) std::memcpy(extend(text.size()), text.data(), text.size());
  }
  /// For text from a recording.
  void put_printable(std::string_view text) {
    const bool plain =
        std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
    plain ? put(text) : put(printable(text));
  }
  void truncate(size_t size) { size_ = std::min(size_, size); }
  void repeat(char c, size_t count) { std::memset(extend(count), c, count); }

  /// Pads with spaces so that what was put since `start` fills `width`.
  void pad_from(size_t start, size_t width) {
    if (size_ - start < width) repeat(' ', width - (size_ - start));
  }
  void pad_before(size_t start, size_t width) {
    const size_t length = size_ - start;
    pad_from(start, width);
    std::rotate(&storage_[start], storage_.data() + start + length, storage_.data() + size_);
  }
  void left(std::string_view text, size_t width) {
    put(text);
    pad_from(size_ - text.size(), width);
  }
  void right(std::string_view text, size_t width, char fill = ' ') {
    if (text.size() < width) repeat(fill, width - text.size());
    put(text);
  }

  template <std::integral T>
  void decimal(T value, size_t width = 0, char fill = ' ') {
    std::array<char, 24> digits;
    right({digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr}, width, fill);
  }

  void hex(u64 value, size_t width = 0, char fill = ' ') {
    const size_t digits = (std::bit_width(value | 1) + 3) / 4;
    if (digits < width) repeat(fill, width - digits);
    char* first = extend(digits);
    for (char* at = first + digits; at != first; value >>= 4)
      *--at = "0123456789abcdef"[value & 15];
  }

  /// Hands the text over and empties the buffer.
  void flush_to(const Sink& sink) {
    if (size_ > 0) sink(text());
    size_ = 0;
  }

 private:
  char* extend(size_t count) {
    if (storage_.size() - size_ < count) [[unlikely]] {
      storage_.resize(2 * (size_ + count));
    }
    size_ += count;
    return storage_.data() + size_ - count;
  }

  std::string storage_;
  size_t size_ = 0;
};

}  // namespace reperf
