#pragma once

#include <string>

#include "base/files/file.h"

namespace reperf {

/// The time for the names of files: in hundredths of a second, and written as in 2024013112595999.
u64 file_stamp_now();
std::string format_file_stamp(u64 stamp);

/// The directory of a recording, in which its name is claimed and its entry is made to last.
///
/// A recorder that renames its files claims their name, or another's file could be there in place
/// of its own. The claim is a lock on one byte of the directory, chosen by the name. So it holds
/// while no file has that name, ends with the process, and leaves nothing behind.
class OutputDirectory {
 public:
  /// Throws if another recorder has claimed the path. "-" is standard output, which has none.
  OutputDirectory(const std::string& path, bool claims);

  /// These return once the contents of a regular file, and the directory's entries, are on the
  /// device. They throw if that fails.
  void sync_contents(int file) const;
  void sync_entries(int file) const;

 private:
  void check_sync(int result) const;

  std::string path_;
  /// Empty if it cannot be read.
  UniqueFd fd_;
};

}  // namespace reperf
