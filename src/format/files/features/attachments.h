#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include "base/files/file.h"
#include "format/files/file_header.h"

namespace reperf {

/// A file to be kept inside a recording: a JIT's symbols, or a binary in an archive.
struct Attachment {
  std::string name;
  UniqueFd fd;
};

/// By a file's name, where its pieces lie in the recording, in order.
using AttachmentPieces = std::map<std::string, std::vector<Section>>;

/// The files inside a recording. Its section holds, for each, a u32 and a u64 with the sizes of its
/// name and its contents, and then those two. Any thread may use it.
class Attachments {
 public:
  /// Reads only the names. Throws Malformed.
  Attachments(UniqueFd recording, Section section, ByteOrder order);
  /// For a live source, whose files come and go. Only `open` knows of them.
  using Lookup = std::function<UniqueFd(const std::string& name)>;
  explicit Attachments(Lookup lookup) : lookup_(std::move(lookup)) {}

  /// Adds the files that lie in pieces among the records, from the section that lists them. Throws
  /// Malformed.
  void index_pieces(ByteCursor in, u64 file_size);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(const std::string& name) const { return sections_.contains(name); }
  /// A copy in memory, or what the lookup gives; empty if there is none of that name.
  [[nodiscard]] UniqueFd open(const std::string& name) const;

 private:
  UniqueFd fd_;
  AttachmentPieces sections_;
  Lookup lookup_;
};

void encode_attachment_start(ByteWriter& out, const std::string& name, u64 size);
void encode_attachment_pieces(ByteWriter& out, const AttachmentPieces& pieces);

}  // namespace reperf
