#pragma once

#include <string>

#include "base/file.h"

namespace reperf {

/// The file that a recording goes to. It has a temporary name until `publish`, so a start that
/// fails leaves earlier recordings as they were.
class OutputFile {
 public:
  /// Throws if the path cannot be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Gives the file its name, and keeps what had that name as NAME.old.
  void publish();

 private:
  std::string path_;
  std::string temporary_path_;
  UniqueFd fd_;
};

}  // namespace reperf
