#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// The source files that a binary's debug information names. The names are not trusted, so only
/// regular files of a limited size are read.
class SourceFiles {
 public:
  /// Each path loses so many folders at its start, and then gets the prefix.
  SourceFiles(std::string prefix, u32 stripped_folders)
      : prefix_(std::move(prefix)), stripped_folders_(stripped_folders) {}

  /// Counts from 1. The line is trimmed and safe to print; empty if it cannot be had.
  std::string line(std::string_view path, u32 number);

 private:
  struct File {
    std::string text;
    std::vector<u32> line_starts;
  };

  File read(std::string_view path);

  std::string prefix_;
  u32 stripped_folders_;
  u64 bytes_read_ = 0;
  std::map<std::string, File, std::less<>> files_;
};

}  // namespace reperf
