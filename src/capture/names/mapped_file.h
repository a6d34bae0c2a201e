#pragma once

#include <chrono>

#include "base/files/file.h"
#include "format/records/task_records.h"

namespace reperf {

using WallTime = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

/// The very file that is mapped, though it may have been deleted or lie in a container.
UniqueFd open_mapped_file(const MmapRecord& mmap);

/// Whether the path leads to the open file.
bool is_reachable(const std::string& path, int fd);

/// Whether a file's contents may have changed since `pid` mapped it, by the file's times.
bool was_overwritten(int fd, Pid pid, WallTime mapped);

/// Whether a descriptor can be kept open. The kernel hands out the lowest free number, so keeping
/// none of the highest ones leaves those for work that needs a descriptor only briefly.
bool may_hold(int fd);

/// What changes when a file is written.
struct FileStamp {
  WallTime modified;
  WallTime changed;
  i64 size = 0;

  static FileStamp of(int fd);
  bool operator==(const FileStamp&) const = default;
};

}  // namespace reperf
