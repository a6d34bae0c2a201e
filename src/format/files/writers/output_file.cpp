#include "format/files/writers/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <tuple>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Whether a file's header can be written at offset 0, over nothing that was there before.
bool is_seekable_from_start(int fd) {
  return ::lseek(fd, 0, SEEK_CUR) == 0 && (::fcntl(fd, F_GETFL) & O_APPEND) == 0;
}

}  // namespace

OutputFile::OutputFile(std::string path, Inherits inherits) : path_(std::move(path)) {
  try {
    if (path_ != "-") file_.emplace(path_, kPrivateMode, inherits);
  } catch (const Error& error) {
    throw Error(error.what(), error.fix() + " The option for that is -o.");
  }
  if (file_) is_stream_ = !file_->is_pending() && !is_seekable_from_start(fd());
  if (::isatty(fd()) != 0)
    throw Error("a recording cannot go to a terminal",
                "Pipe it into a reader, or name a file with -o.");
}

OutputFile::~OutputFile() {
  // Whoever shares the descriptor must go on behind the recording, and pwrite has not moved it.
  if (!is_stream_ && file_ && file_->destination().kind == Destination::Kind::descriptor)
    ::lseek(fd(), 0, SEEK_END);
}

int OutputFile::fd() const { return file_ ? file_->fd() : STDOUT_FILENO; }

void OutputFile::publish() {
  if (!file_ || !file_->is_pending()) return;
  const std::string& target = file_->destination().path;
  const std::string old = target + ".old";
  struct stat status {};
  const bool keeps_earlier =
      ::lstat(target.c_str(), &status) == 0 ? status.st_size > 0 : errno != ENOENT;
  if (keeps_earlier && std::rename(target.c_str(), old.c_str()) != 0 && errno != ENOENT) {
    throw system_error(formatted("cannot keep the earlier recording as '{}'", printable(old)),
                       errno, "Move it away, or name another file with -o.");
  }
  try {
    file_->publish();
  } catch (const Error&) {
    if (keeps_earlier) std::ignore = std::rename(old.c_str(), target.c_str());
    throw;
  }
}

}  // namespace reperf
