#include "format/files/output_file.h"

#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  try {
    if (path_ != "-") file_.emplace(path_, kPrivateMode);
  } catch (const Error& error) {
    throw Error(error.what(), error.fix() + " The option for that is -o.");
  }
  if (::isatty(fd()) != 0)
    throw Error("a recording cannot go to a terminal",
                "Pipe it into a reader, or name a file with -o.");
}

int OutputFile::fd() const { return file_ ? file_->fd() : STDOUT_FILENO; }

bool OutputFile::is_stream() const { return !file_ || ::lseek(fd(), 0, SEEK_CUR) < 0; }

void OutputFile::publish() {
  if (!file_ || !file_->is_pending()) return;
  struct stat status {};
  const std::string old = path_ + ".old";
  if (::stat(path_.c_str(), &status) == 0 && status.st_size > 0 &&
      std::rename(path_.c_str(), old.c_str()) != 0) {
    throw system_error(formatted("cannot keep the earlier recording as '{}'", printable(old)),
                       errno, "Move it away, or name another file with -o.");
  }
  file_->publish();
}

}  // namespace reperf
