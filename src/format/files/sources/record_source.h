#pragma once

#include <memory>
#include <string>

#include "base/files/file_map.h"

namespace reperf {

/// Orders the bytes of a recording. In a plain file it is the file offset.
enum class Position : u64 {};

constexpr Position operator+(Position position, u64 distance) {
  return Position{raw(position) + distance};
}
constexpr u64 operator-(Position to, Position from) { return raw(to) - raw(from); }

/// In a directory, a position holds the number of the file above the offset in it.
constexpr unsigned kPositionOffsetBits = 47;
constexpr size_t part_of(Position position) { return raw(position) >> kPositionOffsetBits; }
constexpr FileOffset offset_of(Position position) {
  return FileOffset{raw(position) & ((u64{1} << kPositionOffsetBits) - 1)};
}

[[noreturn]] void throw_recording_shrank();

/// A run of a recording's bytes that starts with a record.
struct Window {
  Bytes bytes;
  Position position{};
  /// Keeps the bytes alive if the source cannot read them again; otherwise null, and they last
  /// only until the next call to the source.
  std::shared_ptr<const void> owner;
};

/// The record bytes of a recording, wherever they come from. One thread steps through them;
/// any may call `reread`.
class RecordSource {
 public:
  RecordSource() = default;
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;
  virtual ~RecordSource() = default;

  /// The bytes from the current position on: at least one whole record, unless the data ends or
  /// is corrupt there. Throws Malformed if there is no way to go on.
  virtual Window peek() = 0;

  /// Moves on, possibly beyond what `peek` gave. Returns how far it got before the data ended.
  virtual u64 consume(u64 size) = 0;

  /// Leaves the current file for the next one of a directory. False if there is none.
  virtual bool next_part() { return false; }

  /// Fills `buffer` with bytes that were in a window without an owner.
  virtual void reread(Position position, std::span<char> buffer) const = 0;

  /// Whether `peek` would have to wait for another program.
  [[nodiscard]] virtual bool would_block() const { return false; }

  /// Whether the last `peek` gave nothing though more will come, so that its caller can do other
  /// work.
  [[nodiscard]] virtual bool paused() const { return false; }

  /// The share of the input that has been consumed, or 0 if that is unknown.
  [[nodiscard]] virtual double progress() const { return 0; }

  /// A position in words for the user, such as "offset 0x1f8".
  [[nodiscard]] virtual std::string describe(Position position) const = 0;

  /// The rest of the current file, which `reread` can give before `peek` has come to it.
  struct Ahead {
    Position position{};
    u64 size = 0;
  };
  [[nodiscard]] virtual Ahead ahead() const { return {}; }

  /// All that `reread` can give, by `part_of` and `offset_of`. Null if it cannot be mapped.
  [[nodiscard]] virtual std::unique_ptr<FileMap> map() const { return nullptr; }
};

}  // namespace reperf
