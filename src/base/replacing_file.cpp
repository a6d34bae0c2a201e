#include "base/replacing_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

Error cannot_write(const std::string& path, int error) {
  std::string fix = "Name a file in a directory that you may write to.";
  if (error == ENOENT) fix = "Create its directory, or name another file.";
  if (error == ENOSPC || error == EDQUOT) fix = "Free some space, or name another place.";
  if (error == EFBIG) fix = "Raise the limit on file size (ulimit -f).";
  return system_error(formatted("cannot write '{}'", printable(path)), error, fix);
}

}  // namespace

ReplacingFile::ReplacingFile(std::string path, mode_t mode) : path_(std::move(path)) {
  if (path_.empty()) throw cannot_write(path_, ENOENT);
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) throw cannot_write(path_, errno);
  // The links in /dev, such as stdout, may lead to regular files too.
  if (exists && (!S_ISREG(status.st_mode) || path_.starts_with("/dev/std") ||
                 path_.starts_with("/dev/fd/"))) {
    fd_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!fd_) throw cannot_write(path_, errno);
    return;
  }
  for (unsigned attempt = 0; !fd_; ++attempt) {
    const std::string name =
        formatted("{}.reperf-{}-{}", path_.substr(0, path_.rfind('/') + 1), ::gettid(), attempt);
    fd_.reset(::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!fd_ && errno != EEXIST) throw cannot_write(path_, errno);
    if (fd_) temporary_path_ = name;
  }
}

ReplacingFile::~ReplacingFile() {
  if (is_pending()) ::unlink(temporary_path_.c_str());
}

void ReplacingFile::write(Bytes bytes) {
  if (const int error = write_all(fd(), bytes)) throw cannot_write(path_, error);
}

void ReplacingFile::publish() {
  if (is_pending() && std::rename(temporary_path_.c_str(), path_.c_str()) != 0)
    throw cannot_write(path_, errno);
  temporary_path_.clear();
}

}  // namespace reperf
