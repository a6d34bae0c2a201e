#include "symbols/finding/file_check.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/file.h"

namespace reperf {

bool is_same_file(int fd, const FileIdentity& mapped) {
  const struct stat status = file_status(fd);
  if (status.st_ino != mapped.inode) return false;
  // overlayfs and btrfs show stat a made-up device, with major 0, and mappings another.
  if (major(status.st_dev) != 0 && status.st_dev != makedev(mapped.major, mapped.minor))
    return false;
  // File systems store an int here, though the request's number says long.
  std::array<u32, 2> generation{};
  // Mappings from /proc have generation 0, and those that `perf inject -j` makes up have 1.
  if (mapped.generation <= 1 || ::ioctl(fd, FS_IOC_GETVERSION, generation.data()) != 0) return true;
  return generation[0] == mapped.generation;
}

}  // namespace reperf
