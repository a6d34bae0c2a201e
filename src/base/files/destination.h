#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/files/file.h"

namespace reperf {

/// What the name of an output leads to, once its symbolic links have been followed.
struct Destination {
  enum class Kind : u8 {
    /// A regular file, or a name that is free.
    file,
    /// One of our descriptors, however it is spelled: /dev/stdout, /dev/fd/N, /proc/self/fd/N.
    /// Opening such a name anew would lose the descriptor's position and O_APPEND.
    descriptor,
    /// A device, a FIFO, or another process's descriptor.
    special,
  };

  Kind kind = Kind::file;
  /// As the user gave it.
  std::string name;
  /// Where the links end.
  std::string path;
  int descriptor = -1;
  /// What is there now.
  std::optional<struct stat> existing;
};

/// Throws if the name cannot be looked up. Another user's link is followed only into that user's
/// own directories, so that nobody can aim our output at a file that they could not write.
Destination find_destination(const std::string& name);

/// Opens a destination that is no `Kind::file` for writing. Throws on failure.
UniqueFd open_directly(const Destination& destination);

/// Whether writing to `name` would write into the file, pipe or socket that `fd` is open on.
/// Devices, such as terminals and /dev/null, do not count.
bool writes_into(const std::string& name, int fd);

inline bool is_same_inode(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/// The directory that holds a path, with a slash at its end.
std::string parent_directory(const std::string& path);

/// "cannot write 'NAME'", with the fix for that errno.
Error cannot_write(const std::string& name, int error);

}  // namespace reperf
