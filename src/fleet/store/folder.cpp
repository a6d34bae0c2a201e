#include "fleet/store/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/files/destination.h"
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/passing_error.h"

namespace reperf {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

[[noreturn]] void fail_in_folder(std::string_view verb, const std::string& path, int number) {
  const std::string what = formatted("cannot {} '{}'", verb, printable(path));
  if (number == ENOTDIR || number == ELOOP || number == EEXIST) {
    throw Error(what + ": a symbolic link or another kind of file is in the way",
                "Remove that, or name another directory.");
  }
  if (number == EACCES || number == EPERM || number == EROFS)
    throw system_error(what, number, "Name a directory that you may write to.");
  const Error error = system_error(what, number);
  for (const int passing : {ENOSPC, EDQUOT, EIO, ESTALE, ETIMEDOUT, ENOTCONN, EHOSTDOWN}) {
    if (number == passing || Shortage::is(number)) throw PassingError(error.what(), error.fix());
  }
  throw Error(error.what(), error.fix());
}

}  // namespace

Folder::Folder(int fd, std::string path) : fd_(fd), path_(std::move(path)) {
  if (!fd_) fail_in_folder("open the directory", path_, errno);
}

Folder Folder::open(const std::string& path) {
  struct stat link {};
  const bool is_link = ::lstat(path.c_str(), &link) == 0 && S_ISLNK(link.st_mode);
  const bool may_follow = is_link || path.ends_with('/');
  Folder folder(::open(path.c_str(), kFolderFlags | (may_follow ? 0 : O_NOFOLLOW)), path);
  if (is_link && link.st_uid != 0 && link.st_uid != ::geteuid() &&
      link.st_uid != file_status(folder.fd()).st_uid) {
    throw Error(formatted("'{}' is another user's symbolic link", printable(path)),
                "If you mean the directory to which it leads, name that.");
  }
  return folder;
}

Folder Folder::make(const std::string& path, mode_t mode) {
  if (struct stat status{}; ::lstat(path.c_str(), &status) == 0) return open(path);
  if (errno != ENOENT) fail_in_folder("make the directory", path, errno);
  std::string parent = parent_directory(path);
  if (parent.size() > 1) parent.pop_back();
  if (parent == path) return open(path);
  const std::string name(base_name(path));
  return make(parent, ACCESSPERMS).subfolder(name.empty() ? "." : name, mode);
}

Folder Folder::subfolder(const std::string& name, mode_t mode) const {
  if (::mkdirat(fd(), name.c_str(), mode) == 0) {
    sync();
  } else if (errno != EEXIST) {
    fail_in_folder("make the directory", path_of(name), errno);
  }
  std::string path = path_of(name);
  return {::openat(fd(), name.c_str(), kFolderFlags | O_NOFOLLOW), std::move(path)};
}

void Folder::add(const std::string& name, mode_t mode, const std::function<int(int)>& write) const {
  if (struct stat status{}; ::fstatat(fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    if (!S_ISREG(status.st_mode)) fail_in_folder("write", path_of(name), EEXIST);
    // Its writer may have died before this step.
    return sync();
  }
  // A file without a name leaves nothing behind after a kill. It gets one by way of /proc.
  UniqueFd file;
  std::string temporary;
  if (::access("/proc/self/fd", X_OK) == 0)
    file.reset(::openat(fd(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file) {
    temporary = formatted("{}{:x}", kUnfinished, std::random_device()());
    file.reset(::openat(fd(), temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file) fail_in_folder("write into", path_, errno);
  }
  const auto publish = [&] {
    if (!temporary.empty()) return ::renameat(fd(), temporary.c_str(), fd(), name.c_str()) == 0;
    const std::string unnamed = formatted("/proc/self/fd/{}", file.get());
    return ::linkat(AT_FDCWD, unnamed.c_str(), fd(), name.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
           errno == EEXIST;
  };
  int error = write(file.get());
  if (error == 0 && (::fsync(file.get()) != 0 || !publish())) error = errno;
  if (error == 0) return sync();
  if (!temporary.empty()) ::unlinkat(fd(), temporary.c_str(), 0);
  fail_in_folder("write into", path_, error);
}

void Folder::remove(const std::string& name) const {
  if (::unlinkat(fd(), name.c_str(), 0) != 0 && errno != ENOENT)
    fail_in_folder("remove", path_of(name), errno);
}

void Folder::sync() const {
  // Some file systems cannot sync a directory.
  if (::fsync(fd()) != 0 && errno != EINVAL) fail_in_folder("write into", path_, errno);
}

}  // namespace reperf
