#include "symbols/code/source_files.h"

#include "base/bytes.h"
#include "base/files/file.h"
#include "base/files/text_file.h"
#include "base/strings/text.h"

namespace reperf {

SourceFiles::File SourceFiles::read(std::string_view path) {
  constexpr u64 kLargestFile = 16 * kMiB;
  constexpr u64 kLargestSum = 64 * kMiB;
  for (u32 stripped = 0; stripped < stripped_folders_; ++stripped) {
    const size_t next = path.find('/', path.find_first_not_of('/'));
    if (next == std::string_view::npos) break;
    path.remove_prefix(next);
  }
  const bool lacks_slash = !prefix_.empty() && !path.starts_with('/');
  const UniqueFd fd = open_regular_file(prefix_ + (lacks_slash ? "/" : "") + std::string(path));
  const u64 size = fd ? file_status(fd.get()).st_size : 0;
  if (size == 0 || size > kLargestFile || bytes_read_ + size > kLargestSum) return {};
  bytes_read_ += size;
  File file;
  try {
    file.text = read_text(fd.get());
  } catch (const Malformed&) {
    return {};
  }
  file.line_starts.push_back(0);
  for (u32 at = 0; at + 1 < file.text.size(); ++at) {
    if (file.text[at] == '\n') file.line_starts.push_back(at + 1);
  }
  return file;
}

const SourceFiles::File& SourceFiles::find(std::string_view path) {
  const auto known = files_.find(path);
  return known != files_.end() ? known->second : files_.emplace(path, read(path)).first->second;
}

std::optional<std::string_view> SourceFiles::line(std::string_view path, u32 number) {
  const File& file = find(path);
  if (number - 1 >= file.line_starts.size()) return std::nullopt;
  std::string_view rest = std::string_view(file.text).substr(file.line_starts[number - 1]);
  std::string_view text = take_until(rest, '\n');
  strip_end(text, "\r");
  return text;
}

}  // namespace reperf
