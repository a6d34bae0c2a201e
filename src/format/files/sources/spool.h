#pragma once

#include <string>

#include "base/error.h"
#include "base/files/file.h"

namespace reperf {

/// An unlinked temporary file, for data that arrives once and must be read again. If the disk has
/// no room, it throws an error that says what to do.
class Spool {
 public:
  Spool();

  /// Returns where the bytes start.
  FileOffset append(Bytes bytes);
  /// Appends all that can still be read from a descriptor.
  void append_rest(int fd);

  /// Any thread may call it.
  void read(FileOffset offset, std::span<char> buffer) const;

  UniqueFd take() { return std::move(fd_); }

 private:
  [[nodiscard]] Error failure(int error) const;

  std::string directory_;
  UniqueFd fd_;
  FileOffset end_{};
};

}  // namespace reperf
