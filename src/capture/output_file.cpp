#include "capture/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

Error cannot_write(const std::string& path, int error) {
  return system_error(formatted("cannot write '{}'", printable(path)), error,
                      error == ENOENT
                          ? "Create its directory, or name another file with -o."
                          : "Name a file in a directory that you may write to with -o.");
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw cannot_write(path_, ENOENT);
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) throw cannot_write(path_, errno);
  if (path_ == "-" || (exists && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))) {
    throw Error("reperf cannot record into a pipe", "Name a file with -o.");
  }
  if (exists && !S_ISREG(status.st_mode)) {
    fd_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!fd_) throw cannot_write(path_, errno);
    return;
  }
  std::string temporary = path_.substr(0, path_.rfind('/') + 1) + ".reperf-XXXXXX";
  fd_.reset(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd_) throw cannot_write(path_, errno);
  temporary_path_ = std::move(temporary);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void OutputFile::publish() {
  if (temporary_path_.empty()) return;
  struct stat status {};
  const std::string old = path_ + ".old";
  if (::stat(path_.c_str(), &status) == 0 && status.st_size > 0 &&
      std::rename(path_.c_str(), old.c_str()) != 0) {
    throw system_error(formatted("cannot keep the earlier recording as '{}'", printable(old)),
                       errno, "Move it away, or name another file with -o.");
  }
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) throw cannot_write(path_, errno);
  temporary_path_.clear();
}

}  // namespace reperf
