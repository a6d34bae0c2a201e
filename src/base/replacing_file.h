#pragma once

#include <string>
#include "base/file.h"

namespace reperf {

/// Writes a file atomically: under a temporary name, which `publish` renames to the path. Without
/// `publish` nothing is left, and an earlier file is untouched. Devices and pipes are written
/// directly.
class ReplacingFile {
 public:
  /// Throws if the path cannot be written. The umask applies to `mode`.
  ReplacingFile(std::string path, mode_t mode);
  ReplacingFile(const ReplacingFile&) = delete;
  ReplacingFile& operator=(const ReplacingFile&) = delete;
  ~ReplacingFile();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_pending() const { return !temporary_path_.empty(); }

  void write(Bytes bytes);
  void publish();

 private:
  std::string path_;
  std::string temporary_path_;
  UniqueFd fd_;
};

constexpr mode_t kPrivateMode = 0600;
constexpr mode_t kPublicMode = 0666;

}  // namespace reperf
