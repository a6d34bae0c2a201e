#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// The source files that a binary's debug information names. The names are not trusted, so only
/// regular files of a limited size are read.
class SourceFiles {
 public:
  /// Each path loses so many folders at its start, and then gets the prefix.
  explicit SourceFiles(std::string prefix, u32 stripped_folders = 0)
      : prefix_(std::move(prefix)), stripped_folders_(stripped_folders) {}

  /// Whether the file can be read, and is not empty.
  bool has(std::string_view path) { return !find(path).text.empty(); }
  /// Counts from 1. It is as the file has it, without its end, and so not safe to print.
  std::optional<std::string_view> line(std::string_view path, u32 number);

 private:
  struct File {
    std::string text;
    std::vector<u32> line_starts;
  };

  const File& find(std::string_view path);
  File read(std::string_view path);

  std::string prefix_;
  u32 stripped_folders_;
  u64 bytes_read_ = 0;
  std::map<std::string, File, std::less<>> files_;
};

}  // namespace reperf
