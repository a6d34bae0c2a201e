#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/types.h"

namespace reperf {

/// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~UniqueFd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

struct Pipe {
  UniqueFd read;
  UniqueFd write;
};
Pipe make_pipe();

/// Opens a path for reading only if it is a regular file: a name from a recording could be a
/// device or a FIFO. On failure the result is empty and errno is set.
UniqueFd open_regular_file(const std::string& path);

struct stat file_status(int fd);

/// The contents of a regular file, /proc and /sys included; nothing, with errno set, on failure.
std::optional<std::string> read_file(const std::string& path);

/// The contents of a one-line file, trimmed; empty if it cannot be read.
std::string read_line(const std::string& path);

/// Entry names in sorted order; empty if the directory cannot be read.
std::vector<std::string> list_directory(const std::string& path);

/// Fills the buffer unless the file ends first, and returns the bytes read.
size_t read_at(int fd, FileOffset offset, std::span<char> buffer);

/// Waits for at least one byte and returns how many it read; 0 at the end.
size_t read_some(int fd, std::span<char> buffer);

/// These return 0, or the errno that stopped them.
[[nodiscard]] int write_all(int fd, Bytes bytes);
[[nodiscard]] int write_all_at(int fd, FileOffset offset, Bytes bytes);

/// The variable's value; empty if it is not set.
std::string environment(const char* name);

/// Another descriptor for the same open file.
UniqueFd duplicate(int fd);
/// An unnamed file in memory (memfd_create).
UniqueFd memory_file(Bytes contents = {});
/// Appends part of a file to another, inside the kernel. Returns 0, or an errno.
[[nodiscard]] int copy_bytes(int from, FileOffset offset, u64 size, int to);
/// All of a regular file that is already open.
std::string read_whole(int fd);
/// As mkdir -p. False, with errno set, on failure.
bool make_directories(const std::string& path);

}  // namespace reperf
