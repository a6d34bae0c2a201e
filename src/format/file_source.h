#pragma once

#include <vector>

#include "base/file.h"
#include "format/file_header.h"
#include "format/record_source.h"

namespace reperf {

/// Records in a section of a regular file. They are read through a small buffer and not mapped:
/// that is as fast, keeps no page resident, and cannot fault if the file shrinks.
class FileSource final : public RecordSource {
 public:
  FileSource(UniqueFd fd, Section data);

  Window peek() override;
  void consume(u64 size) override;
  void reread(Position position, std::span<char> buffer) const override;
  [[nodiscard]] u64 total_size() const override { return data_.size; }
  [[nodiscard]] std::string describe(Position position) const override;

 private:
  UniqueFd fd_;
  Section data_;
  FileOffset next_;
  std::vector<char> buffer_;
  /// The part of the buffer from `next_` on.
  Bytes unread_;
};

}  // namespace reperf
