#include "format/files/features/raw_features.h"

#include "base/strings/text.h"
#include "format/files/recording.h"

namespace reperf {
namespace {

std::optional<std::string> read_whole_section(int fd, Section place) {
  std::string bytes(place.size, '\0');
  if (read_at(fd, place.offset, bytes) != bytes.size()) return std::nullopt;
  return bytes;
}

}  // namespace

void RawFeatures::add(Feature feature, Bytes section) { sections_[feature] = as_text(section); }

void RawFeatures::add(Feature feature, int fd, Section place) {
  if (!file_) file_ = duplicate(fd);
  places_[feature] = place;
}

std::string RawFeatures::read(Feature feature) const {
  if (const auto held = sections_.find(feature); held != sections_.end()) return held->second;
  const auto found = places_.find(feature);
  if (found == places_.end() || found->second.size > kMaxSectionSize) return {};
  return read_whole_section(file_.get(), found->second).value_or("");
}

std::map<Feature, std::string> RawFeatures::read_all() const {
  std::map<Feature, std::string> all = sections_;
  // Sections could overlap, so their sum is bounded.
  u64 room = kMaxSectionSize;
  for (const auto& [feature, place] : places_) {
    if (place.size > room) continue;
    room -= place.size;
    if (auto bytes = read_whole_section(file_.get(), place)) all[feature] = std::move(*bytes);
  }
  return all;
}

std::string move_auxtrace_index(Bytes section, ByteOrder order, FileOffset from, FileOffset to) {
  ByteCursor in(section, order);
  ByteWriter out(order);
  const u64 count = in.remaining() > 0 ? in.read<u64>() : 0;
  out.write(count);
  for (u64 entry = 0; entry < count; ++entry) {
    out.write(to + (in.read<FileOffset>() - from));
    out.write(in.read<u64>());
  }
  return out.bytes();
}

}  // namespace reperf
