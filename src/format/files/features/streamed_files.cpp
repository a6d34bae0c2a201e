#include "format/files/features/streamed_files.h"

#include <algorithm>
#include <utility>

namespace reperf {

Section StreamedFiles::append(const FilePiece& piece) {
  const std::scoped_lock lock(mutex_);
  File& file = files_[std::string(piece.name)];
  file.bytes.append(as_text(piece.bytes));
  if (!piece.ends_whole) return {};
  const size_t start = std::exchange(file.readable, file.bytes.size());
  return {FileOffset{start}, file.readable - start};
}

std::optional<std::string> StreamedFiles::read(const std::string& name, Section range) const {
  const std::scoped_lock lock(mutex_);
  const auto found = files_.find(name);
  if (found == files_.end() || raw(range.offset) >= found->second.readable) return std::nullopt;
  const File& file = found->second;
  return file.bytes.substr(raw(range.offset),
                           std::min<u64>(range.size, file.readable - raw(range.offset)));
}

}  // namespace reperf
