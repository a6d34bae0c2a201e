#include "symbols/finding/file_tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cerrno>
#include <filesystem>
#include "base/files/destination.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Also false if either cannot be examined.
bool are_different_files(const std::string& path, const char* other) {
  struct stat a {};
  struct stat b {};
  return ::stat(path.c_str(), &a) == 0 && ::stat(other, &b) == 0 && !is_same_inode(a, b);
}

}  // namespace

std::optional<FileTree> FileTree::of_process(Pid pid) {
  FileTree tree(formatted("/proc/{}/root", raw(pid)));
  if (!are_different_files(tree.prefix_, "/") &&
      !are_different_files(formatted("/proc/{}/ns/mnt", raw(pid)), "/proc/self/ns/mnt"))
    return std::nullopt;
  tree.is_of_process_ = true;
  std::error_code ignored;
  tree.outer_path_ = std::filesystem::read_symlink(tree.prefix_, ignored);
  if (tree.outer_path_ == "/") tree.outer_path_.clear();
  return tree;
}

UniqueFd FileTree::open(const std::string& path) const {
  if (!is_of_process_) return open_regular_file(prefix_ + path);
  const UniqueFd root(::open(prefix_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return {};
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const UniqueFd found(
      static_cast<int>(::syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  if (found) return open_regular_file(formatted("/proc/self/fd/{}", found.get()));
  // Linux before 5.6 lacks the call, and some sandboxes refuse it.
  return errno == ENOENT ? UniqueFd() : open_regular_file(prefix_ + path);
}

std::string FileTree::inner_path(const std::string& path) const {
  return path.starts_with(outer_path_ + '/') ? path.substr(outer_path_.size()) : path;
}

std::string without_deleted_suffix(const std::string& path) {
  std::string_view kept = path;
  strip_end(kept, " (deleted)");
  return std::string(kept);
}

}  // namespace reperf
