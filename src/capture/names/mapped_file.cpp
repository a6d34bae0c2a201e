#include "capture/names/mapped_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/strings/formatted.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/file_check.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {
namespace {

WallTime to_wall_time(const timespec& time) {
  // A file can claim any time, and nanoseconds reach only so far.
  constexpr i64 kMostSeconds = 9'000'000'000;
  return WallTime(std::chrono::seconds(std::clamp<i64>(time.tv_sec, -kMostSeconds, kMostSeconds)) +
                  std::chrono::nanoseconds(time.tv_nsec));
}

bool has_build_id(int fd, const BuildId& id) {
  const auto file = ElfFile::open(duplicate(fd));
  return file && file->build_id() == id;
}

}  // namespace

UniqueFd open_mapped_file(const MmapRecord& mmap) {
  const std::string path(mmap.path);
  for (const std::string& candidate : {path, formatted("/proc/{}/root{}", raw(mmap.pid), path),
                                       formatted("/proc/{}/map_files/{:x}-{:x}", raw(mmap.pid),
                                                 raw(mmap.start), raw(mmap.start + mmap.length)),
                                       formatted("/proc/{}/exe", raw(mmap.pid))}) {
    UniqueFd fd = open_regular_file(candidate);
    if (!fd) continue;
    if (mmap.file.known()) {
      if (is_same_file(fd.get(), mmap.file)) return fd;
    } else if (mmap.build_id.empty() ? candidate == path : has_build_id(fd.get(), mmap.build_id)) {
      return fd;
    }
  }
  return {};
}

bool is_reachable(const std::string& path, int fd) {
  struct stat there {};
  const struct stat held = file_status(fd);
  return ::stat(path.c_str(), &there) == 0 && there.st_dev == held.st_dev &&
         there.st_ino == held.st_ino;
}

bool was_overwritten(int fd, Pid pid, WallTime mapped) {
  const struct stat status = file_status(fd);
  const WallTime changed = to_wall_time(status.st_ctim);
  // A time in the future is from a file server's clock, and says nothing.
  if (changed <= mapped || changed > std::chrono::system_clock::now()) return false;
  if (to_wall_time(status.st_mtim) > mapped) return true;
  // `cp -p` sets the time back. Making or removing a link looks the same, and a program cannot be
  // written while it runs.
  return status.st_nlink == 1 && !owner_of(pid);
}

bool may_hold(int fd) {
  constexpr u64 kReserve = 16;
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<u64>(fd) + kReserve < limit.rlim_cur;
}

FileStamp FileStamp::of(int fd) {
  const struct stat status = file_status(fd);
  return {to_wall_time(status.st_mtim), to_wall_time(status.st_ctim), status.st_size};
}

}  // namespace reperf
