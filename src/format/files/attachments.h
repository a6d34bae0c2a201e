#pragma once

#include <map>
#include <memory>
#include <string>
#include "base/file.h"
#include "format/files/file_header.h"

namespace reperf {

/// A file to be kept inside a recording: a JIT's symbols, or a binary in an archive.
struct Attachment {
  std::string name;
  UniqueFd fd;
};

/// The files inside a recording. Its section holds, for each, a u32 and a u64 with the sizes of its
/// name and its contents, and then those two. Any thread may use it.
class Attachments {
 public:
  /// Reads only the names. Throws Malformed.
  Attachments(UniqueFd recording, Section section, ByteOrder order);

  [[nodiscard]] std::vector<std::string> names() const;
  /// A copy in memory; empty if there is none of that name.
  [[nodiscard]] UniqueFd open(const std::string& name) const;

 private:
  UniqueFd fd_;
  std::map<std::string, Section> sections_;
};

void encode_attachment_start(ByteWriter& out, const std::string& name, u64 size);

}  // namespace reperf
