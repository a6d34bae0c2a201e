#include "format/files/sources/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

Spool::Spool() : directory_(environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR")) {
  std::string path = directory_ + "/reperf-XXXXXX";
  fd_.reset(::mkostemp(path.data(), O_CLOEXEC));
  if (!fd_) throw failure(errno);
  ::unlink(path.c_str());
}

FileOffset Spool::append(Bytes bytes) {
  if (const int error = write_all(fd_.get(), bytes)) throw failure(error);
  return std::exchange(end_, end_ + bytes.size());
}

void Spool::append_rest(int fd) {
  std::vector<char> buffer(kMiB);
  while (const size_t got = read_some(fd, buffer)) append(Bytes(buffer).first(got));
}

void Spool::read(FileOffset offset, std::span<char> buffer) const {
  if (read_at(fd_.get(), offset, buffer) != buffer.size()) throw failure(EIO);
}

Error Spool::failure(int error) const {
  return system_error(formatted("cannot keep a temporary copy in {}", printable(directory_)), error,
                      "Set TMPDIR to a directory with room.");
}

}  // namespace reperf
