#include "base/files/destination.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/files/output_wait.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The kernel's own limit.
constexpr unsigned kMostLinks = 40;

std::optional<int> own_descriptor(const std::string& path) {
  const auto number = parse_integer<int>(base_name(path));
  if (!number) return std::nullopt;
  const std::string directory = parent_directory(path);
  // These two are known even where /proc is not mounted.
  if (directory == "/dev/fd/" || directory == "/proc/self/fd/") return number;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(directory, error);
  if (error || real.filename() != "fd") return std::nullopt;
  for (const char* own : {"/proc/self/fd", "/proc/thread-self/fd"}) {
    if (real == std::filesystem::canonical(own, error)) return number;
  }
  return std::nullopt;
}

/// The links in /proc lead to open files, whatever their text says.
bool is_in_procfs(const std::string& path) {
  struct statfs system {};
  return ::statfs(parent_directory(path).c_str(), &system) == 0 &&
         system.f_type == PROC_SUPER_MAGIC;
}

bool may_follow(const std::vector<uid_t>& link_owners, const std::string& target) {
  return std::all_of(link_owners.begin(), link_owners.end(), [&](uid_t owner) {
    struct stat directory {};
    return owner == 0 || owner == ::geteuid() ||
           (::stat(parent_directory(target).c_str(), &directory) == 0 && directory.st_uid == owner);
  });
}

Destination descriptor_destination(const std::string& name, const std::string& path, int fd) {
  // What we inherited has survived an exec. Any descriptor that would not is one of our own files.
  if (::fcntl(fd, F_GETFD) != 0 || (::fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    throw Error(
        formatted("cannot write '{}': descriptor {} is not open for writing", printable(name), fd),
        formatted("Open it in the shell, as in {}>FILE.", fd));
  }
  return {Destination::Kind::descriptor, name, path, fd, file_status(fd)};
}

}  // namespace

Destination find_destination(const std::string& name) {
  using enum Destination::Kind;
  if (name.empty()) throw cannot_write(name, ENOENT);
  std::string path = name;
  std::vector<uid_t> link_owners;
  while (link_owners.size() <= kMostLinks) {
    if (const auto fd = own_descriptor(path)) return descriptor_destination(name, path, *fd);
    struct stat status {};
    const bool exists = ::lstat(path.c_str(), &status) == 0;
    if (!exists && errno != ENOENT) throw cannot_write(name, errno);
    if (!exists || S_ISREG(status.st_mode)) {
      if (!may_follow(link_owners, path)) return {file, name, name, -1, std::nullopt};
      return {file, name, path, -1, exists ? std::optional(status) : std::nullopt};
    }
    if (!S_ISLNK(status.st_mode) || is_in_procfs(path)) {
      if (::stat(path.c_str(), &status) != 0) throw cannot_write(name, errno);
      return {special, name, path, -1, status};
    }
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(path, error);
    if (error) throw cannot_write(name, error.value());
    path = target.starts_with('/') ? target : parent_directory(path).append(target);
    link_owners.push_back(status.st_uid);
  }
  throw cannot_write(name, ELOOP);
}

UniqueFd open_directly(const Destination& destination) {
  if (destination.kind == Destination::Kind::descriptor) return duplicate(destination.descriptor);
  const int append = destination.existing && S_ISREG(destination.existing->st_mode) ? O_APPEND : 0;
  // Opening a FIFO waits for its reader.
  const OutputWait waiting;
  UniqueFd fd(::open(destination.name.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | append));
  if (!fd) throw cannot_write(destination.name, errno);
  return fd;
}

bool writes_into(const std::string& name, int fd) {
  const Destination destination = find_destination(name == "-" ? "/dev/fd/1" : name);
  return destination.kind != Destination::Kind::file && destination.existing &&
         !S_ISCHR(destination.existing->st_mode) &&
         is_same_inode(*destination.existing, file_status(fd));
}

std::string parent_directory(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash != std::string::npos ? path.substr(0, slash + 1) : "./";
}

Error cannot_write(const std::string& name, int error) {
  std::string fix = "Name a file in a directory that you may write to.";
  if (error == ENOENT) fix = "Create its directory, or name another file.";
  if (error == ENOSPC || error == EDQUOT) fix = "Free some space, or name another place.";
  if (error == EFBIG) fix = "Raise the limit on file size (ulimit -f).";
  if (error == ENOMEM || error == EIO) fix.clear();
  return system_error(formatted("cannot write '{}'", printable(name)), error, fix);
}

}  // namespace reperf
