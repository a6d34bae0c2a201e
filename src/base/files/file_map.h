#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/files/mapping.h"

namespace reperf {

/// Regular files, mapped for reading. Any thread may use it.
///
/// A mapped file may shrink, or its disk may fail, and a read then raises SIGBUS. So the first map
/// installs a handler, which puts zeros in the place of the files and leaves a mark for
/// `is_intact`. That takes the signal from the whole process, which a library must not do unasked.
///
/// Pages that have been read count as the process's memory. Users `hold` what they will read and
/// `release` it afterwards, and a block is given back once nobody holds it.
class FileMap {
 public:
  struct File {
    int fd;
    u64 size;
  };

  /// So many bytes after each file can be read too. They are zeros, or what it has grown by.
  static constexpr u64 kMargin = 128 * kKiB;

  /// The descriptors must outlive it. Null if the file system, or a limit on the address space,
  /// does not allow it.
  static std::unique_ptr<FileMap> create(std::span<const File> files);
  FileMap(const FileMap&) = delete;
  FileMap& operator=(const FileMap&) = delete;
  ~FileMap();

  [[nodiscard]] const char* at(size_t file, FileOffset offset) const {
    return starts_[file] + raw(offset);
  }

  /// The bytes lie in one of the files.
  void hold(Bytes bytes);
  void release(Bytes bytes);

  /// False once a read has failed.
  [[nodiscard]] bool is_intact() const;
  /// Asks the kernel. A cut within a page gives zeros there, and no failure.
  [[nodiscard]] bool has_shrunk() const;

  /// What the signal's handler knows of a map.
  struct Guard;

 private:
  FileMap() = default;

  Mapping space_;
  std::vector<File> files_;
  std::vector<char*> starts_;
  /// By block, from the first file's start.
  std::vector<std::atomic<u32>> holders_;
  Guard* guard_ = nullptr;
};

}  // namespace reperf
