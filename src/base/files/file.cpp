#include "base/files/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <memory>

#include <sys/mman.h>
#include <sys/sendfile.h>
#include "base/error.h"
#include "base/files/output_wait.h"
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

namespace {

/// Callers take a file that cannot be read for one that is not there. If it is only that we have
/// run short of something, they would go on to a wrong result.
void throw_on_shortage(const std::string& path) {
  if (const int error = errno; Shortage::is(error))
    throw Shortage(formatted("cannot read '{}'", printable(path)), error);
}

}  // namespace

void UniqueFd::reset(int fd) {
  if (fd_ >= 0) {
    const int saved = errno;
    ::close(fd_);
    errno = saved;
  }
  fd_ = fd;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("cannot create a pipe", errno);
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

UniqueFd open_regular_file(const std::string& path) {
  // Merely opening some devices has effects, so look first; and look again in case of a swap.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    throw_on_shortage(path);
    return {};
  }
  if (S_ISREG(status.st_mode)) {
    UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!fd) throw_on_shortage(path);
    if (!fd || S_ISREG(file_status(fd.get()).st_mode)) return fd;
  }
  errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  return {};
}

struct stat file_status(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) throw_system_error("cannot examine an open file", errno);
  return status;
}

std::optional<std::string> read_file(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  std::string contents(std::max<size_t>(file_status(fd.get()).st_size + 1, 2 * kKiB), '\0');
  size_t used = 0;
  while (true) {
    if (used == contents.size()) contents.resize(2 * used);
    const ssize_t got = ::read(fd.get(), contents.data() + used, contents.size() - used);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) {
      throw_on_shortage(path);
      return std::nullopt;
    }
    if (got > 0) used += got;
  }
  contents.resize(used);
  return contents;
}

std::string read_line(const std::string& path) {
  return std::string(trim(read_file(path).value_or("")));
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const auto close_directory = [](DIR* directory) { ::closedir(directory); };
  const std::unique_ptr<DIR, decltype(close_directory)> directory(::opendir(path.c_str()));
  while (directory) {
    errno = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  throw_on_shortage(path);
  std::sort(names.begin(), names.end());
  return names;
}

size_t read_at(int fd, FileOffset offset, std::span<char> buffer) {
  if (raw(offset) > std::numeric_limits<off_t>::max() - buffer.size()) return 0;
  size_t used = 0;
  while (used < buffer.size()) {
    const ssize_t got = ::pread(fd, buffer.data() + used, buffer.size() - used,
                                static_cast<off_t>(raw(offset) + used));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_system_error("cannot read the file", errno);
    if (got > 0) used += got;
  }
  return used;
}

size_t read_some(int fd, std::span<char> buffer) {
  while (true) {
    const ssize_t got = ::read(fd, buffer.data(), buffer.size());
    if (got >= 0) return got;
    if (errno != EINTR && errno != EAGAIN) throw system_error("cannot read the input", errno);
    pollfd readable{fd, POLLIN, 0};
    ::poll(&readable, 1, -1);
  }
}

int write_all(int fd, Bytes bytes) {
  // A reader is handed pieces, so that one that is slow can be told from one that has stalled.
  constexpr size_t kLargestPiece = 64 * kKiB;
  struct stat status {};
  const bool has_reader = ::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode);
  while (!bytes.empty()) {
    std::optional<OutputWait> waiting;
    if (has_reader) waiting.emplace();
    const ssize_t written = ::write(
        fd, bytes.data(), has_reader ? std::min(bytes.size(), kLargestPiece) : bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno == EAGAIN) {
      // Another program may have left a shared pipe or terminal non-blocking.
      pollfd writable{fd, POLLOUT, 0};
      while (::poll(&writable, 1, -1) < 0 && errno == EINTR) {
      }
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

int write_all_at(int fd, FileOffset offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        ::pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(raw(offset)));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return errno;
    bytes = bytes.subspan(written);
    offset = offset + written;
  }
  return 0;
}

std::string environment(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

UniqueFd duplicate(int fd) {
  UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy && errno != EBADF) throw_system_error("cannot keep a file open", errno);
  return copy;
}

UniqueFd memory_file(Bytes contents) {
  UniqueFd fd(::memfd_create("reperf", MFD_CLOEXEC));
  const int error = fd ? write_all(fd.get(), contents) : errno;
  if (error != 0) throw_system_error("cannot make a file in memory", error);
  return fd;
}

int copy_bytes(int from, FileOffset offset, u64 size, int to) {
  auto next = static_cast<off_t>(raw(offset));
  while (size > 0) {
    const ssize_t copied = ::sendfile(to, from, &next, size);
    if (copied == 0) return ENODATA;
    if (copied < 0 && errno != EINTR) return errno;
    size -= std::max<ssize_t>(copied, 0);
  }
  return 0;
}

std::string read_whole(int fd) {
  std::string bytes(file_status(fd).st_size, '\0');
  bytes.resize(read_at(fd, FileOffset{0}, bytes));
  return bytes;
}

bool make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  errno = error.value();
  return !error;
}

}  // namespace reperf
