#pragma once

#include <optional>
#include <string>

#include "base/files/replacing_file.h"

namespace reperf {

/// Where a recording goes. A file has no name until `publish`, so a start that fails leaves
/// earlier recordings as they were.
class OutputFile {
 public:
  /// "-" is standard output. Throws if the path cannot be written. A new file is private, and by
  /// default stays so whatever had its name before.
  explicit OutputFile(std::string path, Inherits inherits = Inherits::place);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] int fd() const;
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether it can only be written from start to end.
  [[nodiscard]] bool is_stream() const { return is_stream_; }

  /// Gives the file its name, and keeps what had that name as NAME.old.
  void publish();

 private:
  std::string path_;
  std::optional<ReplacingFile> file_;
  bool is_stream_ = true;
};

}  // namespace reperf
