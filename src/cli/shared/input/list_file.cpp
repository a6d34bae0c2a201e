#include "cli/shared/input/list_file.h"

#include "base/files/text_file.h"
#include "base/strings/text.h"

namespace reperf {

std::optional<ListFile> read_list_file(std::string_view entry, std::string_view fix) {
  constexpr std::string_view kPrefix = "file://";
  if (!entry.starts_with(kPrefix)) return std::nullopt;
  ListFile file;
  file.path = entry.substr(kPrefix.size());
  const std::string text = read_text_file(file.path, std::string(fix));
  for (const std::string_view line : split(text, "\r\n")) {
    if (!trim(line).empty()) file.lines.emplace_back(trim(line));
  }
  return file;
}

}  // namespace reperf
