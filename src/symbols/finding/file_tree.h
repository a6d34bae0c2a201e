#pragma once

#include <optional>
#include <string>
#include "base/files/file.h"
#include "base/types.h"

namespace reperf {

/// A root directory below which binaries and their debug files lie: ours, the one that --symfs
/// names, or that of a process in a container or a chroot.
class FileTree {
 public:
  /// Empty for our own root.
  explicit FileTree(std::string prefix) : prefix_(std::move(prefix)) {}
  /// Nothing if the process has gone, is hidden from us, or sees the files that we see.
  static std::optional<FileTree> of_process(Pid pid);

  /// As open_regular_file. In a process's tree, symbolic links lead where they would for it.
  [[nodiscard]] UniqueFd open(const std::string& path) const;
  /// A mapping's path within the tree. /proc shows those of a chroot as they are from outside.
  [[nodiscard]] std::string inner_path(const std::string& path) const;

 private:
  std::string prefix_;
  bool is_of_process_ = false;
  /// Where a process's root lies in our tree; empty if it does not.
  std::string outer_path_;
};

/// "/bin/sh" for "/bin/sh (deleted)", as the kernel names a file that was removed or replaced.
std::string without_deleted_suffix(const std::string& path);

}  // namespace reperf
