#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <charconv>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

#include "base/bytes.h"
#include "base/strings/text.h"

namespace reperf {

/// Callback that receives output text. Calls never overlap.
using Sink = std::function<void(std::string_view)>;

/// Builds text for the paths that write millions of lines, where even fmt's parsing of a pattern
/// would dominate. A width is a minimum.
class TextBuffer {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view text() const { return {storage_.data(), size_}; }

  /// For the few lines that nearly all of a long output consists of: the place of the next byte,
  /// with room for `count`. Those up to `end` become text.
  [[gnu::always_inline]] char* start_writing(size_t count) {
    if (storage_.size() - size_ < count + kSlack) [[unlikely]]
      grow(count);
    return storage_.data() + size_;
  }
  void end_writing(const char* end) { size_ = end - storage_.data(); }

  /// These write at such a place, and return the next. They may write 16 bytes beyond it.
  [[gnu::always_inline]] static char* write_hex(char* at, u64 value) {
    const size_t count = hex_digit_count(value);
    value <<= 64 - 4 * count;
    store(at, hex_digits(value >> 32));
    if (count > 8) store(at + 8, hex_digits(value & 0xffffffff));
    return at + count;
  }
  /// The value is below a hundred million, and `count` at most 8.
  [[gnu::always_inline]] static char* write_digits(char* at, u32 value, size_t count) {
    // Each step splits every group of digits in two, all at once.
    const u64 fours = value / 10'000 | u64{value % 10'000} << 32;
    const u64 hundreds = (fours * 10'486 >> 20) & 0x0000007f0000007f;
    const u64 twos = hundreds | (fours - 100 * hundreds) << 16;
    const u64 tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    const u64 digits = (tens | (twos - 10 * tens) << 8) + '0' * kEachByte;
    store(at, reorder(digits >> 8 * (8 - count), ByteOrder::little));
    return at + count;
  }
  static size_t hex_digit_count(u64 value) { return (std::bit_width(value | 1) + 3) / 4; }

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
  void repeat(char c, size_t count) {
    char* at = extend(count);
    count <= kSlack ? std::memset(at, c, kSlack) : std::memset(at, c, count);
  }

  /// Pads with spaces so that what was put since `start` fills `width`.
  void pad_from(size_t start, size_t width) {
    assert(start <= size_);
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
    const auto bits = static_cast<u64>(value);
    const size_t count = std::cmp_less(value, 0) ? 1 + digit_count(-bits) : digit_count(bits);
    repeat(fill, width - std::min(width, count));
    char* at = extend(count);
    if (bits < 100'000'000) [[likely]] {
      write_digits(at, static_cast<u32>(bits), count);
    } else {
      std::to_chars(at, at + count, value);
    }
  }

  void hex(u64 value, size_t width = 0, char fill = ' ') {
    const size_t count = hex_digit_count(value);
    repeat(fill, width - std::min(width, count));
    write_hex(extend(count), value);
  }

  /// Hands the text over and empties the buffer.
  void flush_to(const Sink& sink) {
    if (size_ > 0) sink(text());
    size_ = 0;
  }

 private:
  /// Room beyond the text, so that short pieces are written with stores of a fixed size.
  static constexpr size_t kSlack = 32;
  static constexpr u64 kEachByte = 0x0101010101010101;

  static void store(char* at, u64 bytes) { std::memcpy(at, &bytes, sizeof bytes); }

  static size_t digit_count(u64 value) {
    static constexpr auto kPowersOfTen = [] {
      std::array<u64, 20> powers{1};
      for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
      return powers;
    }();
    // 1233 / 4096 is about the decimal logarithm of 2.
    const size_t guess = std::bit_width(value | 1) * 1233 / 4096;
    return guess + static_cast<size_t>((value | 1) >= kPowersOfTen[guess]);
  }

  /// The eight hexadecimal digits of a 32-bit value, in memory order. Each nibble is spread into a
  /// byte of its own, and all eight are turned into characters at once.
  static u64 hex_digits(u64 value) {
    value = (value | value << 16) & 0x0000ffff0000ffff;
    value = (value | value << 8) & 0x00ff00ff00ff00ff;
    value = (value | value << 4) & 0x0f * kEachByte;
    const u64 letters = (value + 6 * kEachByte) >> 4 & kEachByte;
    return reorder(value + '0' * kEachByte + letters * ('a' - '9' - 1), ByteOrder::big);
  }

  [[gnu::noinline]] void grow(size_t count) { storage_.resize(2 * (size_ + count + kSlack)); }

  char* extend(size_t count) {
    char* const at = start_writing(count);
    size_ += count;
    return at;
  }

  std::string storage_;
  size_t size_ = 0;
};

}  // namespace reperf
