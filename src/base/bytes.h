#pragma once

#include <bit>
#include <cassert>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/types.h"

namespace reperf {

using ByteOrder = std::endian;

constexpr ByteOrder kForeignOrder =
    ByteOrder::native == ByteOrder::little ? ByteOrder::big : ByteOrder::little;

/// Converts between the native order and `order`.
template <std::integral T>
constexpr T reorder(T value, ByteOrder order) {
  if (order == ByteOrder::native) [[likely]] {
    return value;
  }
  if constexpr (sizeof(T) == 2) return static_cast<T>(__builtin_bswap16(value));
  if constexpr (sizeof(T) == 4) return static_cast<T>(__builtin_bswap32(value));
  if constexpr (sizeof(T) == 8) return static_cast<T>(__builtin_bswap64(value));
  return value;
}

/// Reads an integer or enumeration at any alignment. The caller has checked the bounds.
template <class T>
T load(const char* at, ByteOrder order) {
  if constexpr (std::is_enum_v<T>) {
    return T{load<std::underlying_type_t<T>>(at, order)};
  } else {
    T value;
    std::memcpy(&value, at, sizeof value);
    return reorder(value, order);
  }
}

inline std::string_view as_text(Bytes bytes) { return {bytes.data(), bytes.size()}; }

inline std::string_view until_nul(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  return text.substr(0, text.find('\0'));
}

/// The error for corrupt data, such as a length that reaches past the end. The caller that knows
/// the file offset adds it to the message.
class Malformed : public Error {
 public:
  using Failure::Failure;
};

[[noreturn]] void throw_too_short(u64 wanted, size_t left);

/// An array of 64-bit words, left in the writer's byte order.
class Words {
 public:
  Words() = default;
  Words(Bytes bytes, ByteOrder order) : bytes_(bytes), order_(order) {}

  [[nodiscard]] size_t size() const { return bytes_.size() / sizeof(u64); }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] Words first(size_t count) const {
    return {bytes_.first(count * sizeof(u64)), order_};
  }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  u64 operator[](size_t index) const { return load<u64>(&bytes_[index * sizeof(u64)], order_); }

 private:
  Bytes bytes_;
  ByteOrder order_ = ByteOrder::native;
};

/// Reads fields in sequence. Every read is bounds-checked and throws Malformed.
class ByteCursor {
 public:
  ByteCursor(Bytes bytes, ByteOrder order) : rest_(bytes), order_(order) {}

  [[nodiscard]] size_t remaining() const { return rest_.size(); }
  [[nodiscard]] ByteOrder order() const { return order_; }

  Bytes take(u64 size) {
    if (size > rest_.size()) [[unlikely]] {
      throw_too_short(size, rest_.size());
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  Bytes take_rest() { return take(remaining()); }
  void skip(u64 size) { take(size); }

  template <class T>
  T read() {
    return load<T>(take(sizeof(T)).data(), order_);
  }

  /// `count` items of `words_each` words.
  Words read_words(u64 count, size_t words_each = 1) {
    u64 size = 0;
    if (__builtin_mul_overflow(count, words_each * sizeof(u64), &size)) size = ~u64{0};
    return {take(size), order_};
  }

  /// Text up to a NUL, which is consumed.
  std::string_view read_c_string() {
    const std::string_view text = until_nul(rest_);
    skip(text.size() + 1);
    return text;
  }

 private:
  Bytes rest_;
  ByteOrder order_;
};

/// Builds bytes in a given byte order.
class ByteWriter {
 public:
  explicit ByteWriter(ByteOrder order = ByteOrder::native) : order_(order) {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] ByteOrder order() const { return order_; }

  template <class T>
  void write(T value) {
    pad(sizeof value);
    patch(size() - sizeof value, value);
  }

  template <class... T>
  void write_all(T... values) {
    (write(values), ...);
  }

  template <class T>
  void patch(size_t offset, T value) {
    assert(offset + sizeof value <= size());
    if constexpr (std::is_enum_v<T>) {
      patch(offset, raw(value));
    } else {
      value = reorder(value, order_);
      std::memcpy(&bytes_[offset], &value, sizeof value);
    }
  }

  void write_words(Words words) {
    for (size_t i = 0; i < words.size(); ++i) write(words[i]);
  }

  void append(Bytes bytes) { bytes_.append(as_text(bytes)); }
  void pad(size_t count) { bytes_.append(count, '\0'); }
  void truncate(size_t size) { bytes_.resize(size); }

  /// The text, then at least one NUL, up to a multiple of `alignment` bytes.
  void write_padded(std::string_view text, size_t alignment) {
    append(text);
    pad(round_up(text.size() + 1, alignment) - text.size());
  }

 private:
  std::string bytes_;
  ByteOrder order_;
};

}  // namespace reperf
