#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

/// A file that a zip holds uncompressed, so that a loader can map it in place, as Android's does.
struct ZipMember {
  std::string name;
  FileOffset start{};
  u64 size = 0;
};

/// The table of contents of a zip, which may be Zip64 and may have other bytes before it.
class ZipDirectory {
 public:
  /// Nothing if the file is no zip, or its directory is damaged or larger than 64 MiB.
  static std::optional<ZipDirectory> read(int fd);

  /// The directory as stored. It has each member's checksum, so it tells one zip from another.
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  /// The uncompressed members that start at a page boundary, sorted by start.
  [[nodiscard]] std::vector<ZipMember> mappable_members(int fd) const;

 private:
  std::string bytes_;
  /// What the stored offsets count from.
  u64 origin_ = 0;
};

}  // namespace reperf
