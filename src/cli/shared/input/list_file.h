#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reperf {

/// What the entry file://PATH stands for in an option's list: a file with an entry on each line.
struct ListFile {
  std::string path;
  /// Trimmed, and without the empty ones.
  std::vector<std::string> lines;
};

/// Nothing for any other entry. Throws Error, with `fix`, if the file cannot be read as text.
std::optional<ListFile> read_list_file(std::string_view entry, std::string_view fix);

}  // namespace reperf
