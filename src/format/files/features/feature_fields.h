#pragma once

// Reads and writes the values of header sections. A text or a list has its length before it.

#include "format/files/features/features.h"

namespace reperf {

class FieldReader {
 public:
  explicit FieldReader(ByteCursor& in) : in_(in) {}

  template <class... T>
  void operator()(T&... fields) {
    (read(fields), ...);
  }

 private:
  static constexpr u32 kMaxListSize = 1 << 20;

  template <class T>
  void read(T& number) {
    number = in_.read<T>();
  }
  void read(std::string& text) { text = until_nul(in_.take(in_.read<u32>())); }
  void read(MappedFile& mapped) {
    FileIdentity& file = mapped.file;
    (*this)(mapped.path, file.major, file.minor, file.inode, file.generation, mapped.since);
    mapped.build_id = BuildId(in_.take(in_.read<u32>()));
  }
  void read(EventGroup& group) { (*this)(group.name, group.leader, group.members); }
  template <class First, class Second>
  void read(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T>
  void read(std::vector<T>& list) {
    list.clear();
    if (ByteCursor(in_).read<u32>() > kMaxListSize) throw Malformed("a list is impossibly long");
    // Grown item by item, so that a false count runs out of bytes before it takes memory.
    for (auto count = in_.read<u32>(); count > 0; --count) read(list.emplace_back());
  }

  ByteCursor& in_;
};

class FieldWriter {
 public:
  explicit FieldWriter(ByteWriter& out) : out_(out) {}

  template <class... T>
  void operator()(const T&... fields) {
    (write(fields), ...);
  }

 private:
  static constexpr size_t kStringAlignment = 64;

  template <class T>
  void write(const T& number) {
    out_.write(number);
  }
  void write(const std::string& text) {
    out_.write(static_cast<u32>(round_up(text.size() + 1, kStringAlignment)));
    out_.write_padded(text, kStringAlignment);
  }
  void write(const MappedFile& mapped) {
    const FileIdentity& file = mapped.file;
    (*this)(mapped.path, file.major, file.minor, file.inode, file.generation, mapped.since,
            static_cast<u32>(mapped.build_id.bytes().size()));
    out_.append(mapped.build_id.bytes());
  }
  void write(const EventGroup& group) { (*this)(group.name, group.leader, group.members); }
  template <class First, class Second>
  void write(const std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T>
  void write(const std::vector<T>& list) {
    out_.write(static_cast<u32>(list.size()));
    for (const T& item : list) write(item);
  }

  ByteWriter& out_;
};

}  // namespace reperf
