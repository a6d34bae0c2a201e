#pragma once

#include <optional>
#include "base/replacing_file.h"

namespace reperf {

/// Where a recording goes. A file has a temporary name until `publish`, so a start that fails
/// leaves earlier recordings as they were.
class OutputFile {
 public:
  /// "-" is standard output. Throws if the path cannot be written.
  explicit OutputFile(std::string path);

  [[nodiscard]] int fd() const;
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether it can only be written from start to end.
  [[nodiscard]] bool is_stream() const;

  /// Gives the file its name, and keeps what had that name as NAME.old.
  void publish();

 private:
  std::string path_;
  std::optional<ReplacingFile> file_;
};

}  // namespace reperf
