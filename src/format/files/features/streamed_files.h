#pragma once

#include <map>
#include <mutex>

#include "format/files/name_notes.h"

namespace reperf {

/// The files that a reader has put together from their pieces. Any thread may use it.
class StreamedFiles {
 public:
  /// Returns the range of the file that has become readable, which may be empty.
  Section append(const FilePiece& piece);
  /// What is readable of a file, or of a range of it; nothing if none of it is.
  [[nodiscard]] std::optional<std::string> read(const std::string& name,
                                                Section range = {FileOffset{0}, ~u64{0}}) const;

 private:
  struct File {
    std::string bytes;
    size_t readable = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, File> files_;
};

}  // namespace reperf
