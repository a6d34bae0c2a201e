#pragma once

#include <map>
#include <mutex>
#include <vector>
#include "format/records/task_records.h"

namespace reperf {

/// Finds text that a process has copied to anonymous or hugetlbfs memory at the same addresses, as
/// huge-page loaders do, and writes the mapping records that put the file back there.
///
/// The kernel reports no munmap, so by records alone a copy looks like JIT code in the place of an
/// unloaded library. But after a copy, the file's other segments are still mapped, and /proc shows
/// them. It is read only for code that lands on a file's, or that was there before the run.
///
/// Any thread may use it.
class CopiedTextWatch {
 public:
  explicit CopiedTextWatch(size_t trailer_size) : trailer_size_(trailer_size) {}

  /// Takes the result of `select_name_records`, and returns the records that must follow those. The
  /// first call is for the tasks that were running before.
  std::string corrections(Bytes records);

 private:
  struct Range {
    Address start;
    Address end;
  };

  /// Whether the mapping lands on a file's code. That is then forgotten, and a correction renews
  /// it.
  bool take_overlapped(const MmapRecord& mmap);

  size_t trailer_size_;
  std::mutex mutex_;
  bool is_first_call_ = true;
  std::map<Pid, std::vector<Range>> text_;
};

}  // namespace reperf
