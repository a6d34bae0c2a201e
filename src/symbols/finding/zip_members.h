#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>
#include "base/files/file.h"
#include "symbols/binary.h"
#include "symbols/tables/elf/zip_directory.h"

namespace reperf {

// A library that is mapped straight from a zip counts as a binary of its own, so that all else
// can treat it as any other. Its identity is the zip's, with "!/" and the member's name added to
// the path, and with the member's range as `start` and `length`.

/// The identity of the zip that holds the binary; nothing if it is no member.
std::optional<BinaryIdentity> zip_holding(const BinaryIdentity& binary);

/// Remembers which files are zips, and which ELF files they hold. Any thread may use it.
class ZipMembers {
 public:
  /// If `offset` lies in an ELF member, makes `file` that member's identity. `open` is called
  /// once for each `key`, and gives an empty descriptor if the file is no zip.
  void narrow(BinaryIdentity& file, FileOffset offset, const std::string& key,
              const std::function<UniqueFd()>& open);

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<ZipMember>> by_key_;
};

}  // namespace reperf
