#include "format/files/features/attachments.h"

#include <climits>

namespace reperf {
Attachments::Attachments(UniqueFd recording, Section section, ByteOrder order)
    : fd_(std::move(recording)) {
  for (FileOffset next = section.offset; next < section.end();) {
    std::string start(std::min<u64>(PATH_MAX + 64, section.end() - next), '\0');
    start.resize(read_at(fd_.get(), next, start));
    ByteCursor in(start, order);
    const auto name_size = in.read<u32>();
    const auto size = in.read<u64>();
    const std::string name(as_text(in.take(name_size)));
    const Section contents{next + (start.size() - in.remaining()), size};
    if (!contents.fits_in(raw(section.end())))
      throw Malformed("an attachment has an impossible size");
    sections_[name] = {contents};
    next = contents.end();
  }
}

void Attachments::index_pieces(ByteCursor in, u64 file_size) {
  // Pieces could overlap, so their sum is bounded by the file as well.
  for (u64 room = file_size; in.remaining() > 0;) {
    const std::string name(as_text(in.take(in.read<u32>())));
    std::vector<Section> pieces;
    for (auto count = in.read<u32>(); count > 0; --count) {
      const Section piece = pieces.emplace_back(Section::decode(in));
      if (!piece.fits_in(file_size) || piece.size > room)
        throw Malformed("a piece of an attachment has an impossible size");
      room -= piece.size;
    }
    sections_.try_emplace(name, std::move(pieces));
  }
}

std::vector<std::string> Attachments::names() const {
  std::vector<std::string> names;
  names.reserve(sections_.size());
  for (const auto& [name, section] : sections_) names.push_back(name);
  return names;
}

UniqueFd Attachments::open(const std::string& name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) return lookup_ ? lookup_(name) : UniqueFd();
  UniqueFd copy = memory_file();
  for (const Section& piece : found->second) {
    if (copy_bytes(fd_.get(), piece.offset, piece.size, copy.get()) != 0) return {};
  }
  return copy;
}

void encode_attachment_pieces(ByteWriter& out, const AttachmentPieces& pieces) {
  for (const auto& [name, places] : pieces) {
    out.write(static_cast<u32>(name.size()));
    out.append(name);
    out.write(static_cast<u32>(places.size()));
    for (const Section& place : places) place.encode(out);
  }
}

void encode_attachment_start(ByteWriter& out, const std::string& name, u64 size) {
  out.write_all(static_cast<u32>(name.size()), size);
  out.append(name);
}

}  // namespace reperf
