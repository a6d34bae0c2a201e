#include "format/files/attachments.h"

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
    sections_[name] = contents;
    next = contents.end();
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
  if (found == sections_.end()) return {};
  UniqueFd copy = memory_file();
  return copy_bytes(fd_.get(), found->second.offset, found->second.size, copy.get()) == 0
             ? std::move(copy)
             : UniqueFd();
}

void encode_attachment_start(ByteWriter& out, const std::string& name, u64 size) {
  out.write_all(static_cast<u32>(name.size()), size);
  out.append(name);
}

}  // namespace reperf
