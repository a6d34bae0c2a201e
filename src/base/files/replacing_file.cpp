#include "base/files/replacing_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// Anyone can plant a file in a directory such as /tmp, so its permissions are not our user's wish.
bool may_be_planted(const std::string& path, const struct stat& file) {
  struct stat directory {};
  return file.st_uid != ::geteuid() && (::stat(parent_directory(path).c_str(), &directory) != 0 ||
                                        (directory.st_mode & S_IWOTH) != 0);
}

}  // namespace

ReplacingFile::ReplacingFile(const std::string& path, mode_t mode, Inherits inherits)
    : destination_(inherits == Inherits::nothing ? Destination{.name = path, .path = path}
                                                 : find_destination(path)) {
  if (destination_.kind != Destination::Kind::file) {
    fd_ = open_directly(destination_);
    return;
  }
  const std::optional<struct stat>& earlier = destination_.existing;
  if (inherits == Inherits::place_and_permissions && earlier &&
      !may_be_planted(destination_.path, *earlier)) {
    create(kPrivateMode);
    inherit_permissions(*earlier);
  } else {
    create(mode);
  }
  pending_ = true;
}

void ReplacingFile::create(mode_t mode) {
  // An unnamed file gets its name by way of /proc.
  if (::access("/proc/self/fd", X_OK) == 0)
    fd_.reset(
        ::open(parent_directory(destination_.path).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (fd_) return;
  take_temporary_name([&](const std::string& name) {
    fd_.reset(::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return static_cast<bool>(fd_);
  });
}

void ReplacingFile::inherit_permissions(const struct stat& earlier) {
  mode_t mode = earlier.st_mode & ACCESSPERMS;
  // Only root can give a file away, but anyone can choose among their own groups.
  const bool has_group = ::fchown(fd(), earlier.st_uid, earlier.st_gid) == 0 ||
                         ::fchown(fd(), ::geteuid(), earlier.st_gid) == 0;
  std::string acl(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::getxattr(destination_.path.c_str(), kAclAttribute, acl.data(), acl.size());
  const bool has_acl = size >= 0
                           ? has_group && ::fsetxattr(fd(), kAclAttribute, acl.data(), size, 0) == 0
                           : errno == ENODATA || errno == ENOTSUP;
  // The directory's default ACL is for new files.
  if (size < 0) ::fremovexattr(fd(), kAclAttribute);
  // Without the same group and ACL, the group's bits would let in other people.
  if (!has_group || !has_acl) mode &= ~mode_t{S_IRWXG} | (mode & S_IRWXO) << 3;
  // Some file systems, such as FAT, have no modes to set.
  if (::fchmod(fd(), mode) != 0 && errno != EPERM && errno != ENOTSUP) fail();
}

void ReplacingFile::write(Bytes bytes) const {
  if (const int error = write_all(fd(), bytes)) throw cannot_write(destination_.name, error);
}

void ReplacingFile::publish() {
  if (!pending_) return;
  if (temporary_) {
    // NFS tells of a full disk only when a descriptor is closed.
    if (::close(duplicate(fd()).release()) != 0) fail();
  } else if (!link_as(destination_.path)) {
    // A link cannot take the place of an earlier file, as a rename can.
    if (errno != EEXIST) fail();
    take_temporary_name([this](const std::string& name) { return link_as(name); });
  }
  if (temporary_ && !temporary_->rename_to(destination_.path)) fail();
  temporary_.reset();
  pending_ = false;
}

bool ReplacingFile::link_as(const std::string& path) const {
  return ::linkat(AT_FDCWD, formatted("/proc/self/fd/{}", fd()).c_str(), AT_FDCWD, path.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
}

void ReplacingFile::take_temporary_name(const std::function<bool(const std::string&)>& make) {
  for (unsigned attempt = 0; !temporary_; ++attempt) {
    const std::string name =
        formatted("{}.reperf-{}-{}", parent_directory(destination_.path), ::gettid(), attempt);
    if (make(name)) {
      temporary_.emplace(name);
    } else if (errno != EEXIST) {
      fail();
    }
  }
}

void ReplacingFile::fail() const { throw cannot_write(destination_.name, errno); }

}  // namespace reperf
