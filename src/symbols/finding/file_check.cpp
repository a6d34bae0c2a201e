#include "symbols/finding/file_check.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "symbols/finding/file_tree.h"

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

void offer_files_of_process(Pid pid, const std::string& path,
                            const std::function<bool(UniqueFd)>& accept) {
  const auto offer = [&](UniqueFd fd) { return fd && accept(std::move(fd)); };
  if (const auto tree = FileTree::of_process(pid);
      tree && offer(tree->open(tree->inner_path(path))))
    return;
  const auto offer_link = [&](const std::string& link) {
    std::error_code ignored;
    const std::string target = without_deleted_suffix(std::filesystem::read_symlink(link, ignored));
    return target.ends_with(without_deleted_suffix(path)) && offer(open_regular_file(link));
  };
  if (offer_link(formatted("/proc/{}/exe", raw(pid)))) return;
  const std::string mapped = formatted("/proc/{}/map_files/", raw(pid));
  for (const std::string& range : list_directory(mapped)) {
    if (offer_link(mapped + range)) return;
  }
}

}  // namespace reperf
