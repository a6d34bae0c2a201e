#pragma once

#include <vector>

#include "base/files/file.h"
#include "format/files/file_header.h"
#include "format/files/sources/record_source.h"

namespace reperf {

/// Records in regular files. `peek` reads them through a small buffer.
class FileSource final : public RecordSource {
 public:
  struct Part {
    UniqueFd fd;
    Section data;
    /// For messages; empty for the main file.
    std::string name;
  };

  explicit FileSource(std::vector<Part> parts);
  FileSource(UniqueFd fd, Section data);

  Window peek() override;
  u64 consume(u64 size) override;
  bool next_part() override;
  void reread(Position position, std::span<char> buffer) const override;
  [[nodiscard]] double progress() const override;
  [[nodiscard]] std::string describe(Position position) const override;
  [[nodiscard]] Ahead ahead() const override;
  [[nodiscard]] std::unique_ptr<FileMap> map() const override;

 private:
  std::vector<Part> parts_;
  size_t part_ = 0;
  FileOffset next_{};
  u64 consumed_ = 0;
  u64 total_ = 0;
  std::vector<char> buffer_;
  /// The part of the buffer from `next_` on.
  Bytes unread_;
};

}  // namespace reperf
