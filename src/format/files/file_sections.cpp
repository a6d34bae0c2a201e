#include "format/files/file_sections.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr u64 kMaxAttrEntrySize = 4096 + Section::kEncodedSize;

class SectionReader {
 public:
  SectionReader(int fd, u64 file_size, Recording& recording)
      : fd_(fd), file_size_(file_size), recording_(recording), header_(recording.header) {}

  void read_events() {
    const u64 entry_size = header_.attr_entry_size;
    if (entry_size < EventAttr::kFirstSize + Section::kEncodedSize ||
        entry_size > kMaxAttrEntrySize) {
      throw Malformed(
          formatted("its header gives events an impossible size of {} bytes", entry_size));
    }
    if (header_.attrs.size / entry_size > EventList::kMaxEvents)
      throw Malformed(formatted("it claims more than {} events", EventList::kMaxEvents));
    const std::string table = read_needed(header_.attrs, "table of events");
    u64 ids = 0;
    for (ByteCursor in(table, header_.order); in.remaining() >= entry_size;) {
      const EventAttr attr =
          decode_attr(in.take(entry_size - Section::kEncodedSize), header_.order);
      const Section id_list = Section::decode(in);
      // Lists could overlap, so their sum is bounded by the file as well.
      if (id_list.size > file_size_ ||
          (ids += id_list.size / sizeof(EventId)) > std::min<u64>(EventList::kMaxIds, file_size_)) {
        throw Malformed(
            formatted("it claims more event ids than it can hold, or than the limit of {}",
                      EventList::kMaxIds));
      }
      const EventIndex index{static_cast<u32>(recording_.events.size())};
      recording_.events.add(RecordedEvent(attr, "", {}));
      const std::string id_bytes =
          id_list.size > 0 ? read_needed(id_list, "list of event ids") : "";
      const Words words(id_bytes, header_.order);
      for (size_t i = 0; i < words.size(); ++i) recording_.events.add_id(index, EventId{words[i]});
    }
    if (recording_.events.empty()) throw Malformed("it describes no event");
  }

  /// A recorder sets the feature bits first and the size of the data last.
  [[nodiscard]] bool is_unfinished() const {
    if (header_.data.size != 0) return false;
    const auto table = read(feature_table());
    if (!table || table->empty())
      return header_.features.any() || raw(header_.data.offset) < file_size_;
    ByteCursor in(*table, header_.order);
    return Section::decode(in).offset != feature_table().end();
  }

  void read_features(bool table_exists) {
    const std::string table = table_exists ? read(feature_table()).value_or("") : "";
    ByteCursor in(table, header_.order);
    for (u32 bit = 0; bit < header_.features.size(); ++bit) {
      if (!header_.features[bit]) continue;
      const Feature feature{bit};
      std::optional<std::string> section;
      if (in.remaining() > 0) {
        const Section place = Section::decode(in);
        if (feature == Feature::unfinished) continue;
        if (place.fits_in(file_size_)) section = feature_has_decoder(feature) ? read(place) : "";
        if (section && !note_section(feature, place)) section.reset();
      }
      section ? recording_.add_feature(feature, *section)
              : recording_.damage.lost_features.push_back(feature);
    }
  }

 private:
  [[nodiscard]] Section feature_table() const {
    return {header_.data.end(), header_.features.count() * Section::kEncodedSize};
  }

  /// False if it is a list of attachments, and damaged.
  bool note_section(Feature feature, Section place) {
    try {
      if (feature == Feature::attachments) {
        attachments_ = std::make_shared<Attachments>(duplicate(fd_), place, header_.order);
      } else if (feature == Feature::attachment_pieces) {
        if (!attachments_)
          attachments_ = std::make_shared<Attachments>(duplicate(fd_), Section{}, header_.order);
        attachments_->index_pieces(ByteCursor(read_needed(place, "list of pieces"), header_.order),
                                   file_size_);
      } else {
        recording_.raw_features.add(feature, fd_, place);
      }
    } catch (const Malformed&) {
      return false;
    }
    recording_.attachments = attachments_;
    return true;
  }

  [[nodiscard]] std::optional<std::string> read(Section section) const {
    if (!section.fits_in(file_size_) || section.size > kMaxSectionSize) return std::nullopt;
    std::string bytes(section.size, '\0');
    if (read_at(fd_, section.offset, bytes) != section.size) return std::nullopt;
    return bytes;
  }

  [[nodiscard]] std::string read_needed(Section section, std::string_view what) const {
    if (auto bytes = read(section)) return std::move(*bytes);
    throw Malformed(
        formatted("its {} should be {} bytes at offset {:#x}, but the file has {} bytes", what,
                  section.size, raw(section.offset), file_size_));
  }

  int fd_;
  u64 file_size_;
  Recording& recording_;
  const FileHeader& header_;
  std::shared_ptr<Attachments> attachments_;
};

}  // namespace

Section read_file_sections(int fd, u64 file_size, Recording& recording) {
  SectionReader reader(fd, file_size, recording);
  reader.read_events();
  Section data = recording.header.data;
  if (raw(data.offset) > file_size) {
    throw Malformed(formatted("its records should start at offset {:#x}, but the file has {} bytes",
                              raw(data.offset), file_size));
  }
  Damage& damage = recording.damage;
  const u64 room = file_size - raw(data.offset);
  damage.unfinished = reader.is_unfinished();
  damage.missing_bytes = data.size - std::min(data.size, room);
  reader.read_features(!damage.unfinished && damage.missing_bytes == 0);
  if (damage.unfinished || damage.missing_bytes > 0) data.size = room;
  // Our own recorder keeps the header true while it writes, and marks it.
  if (recording.header.features[raw(Feature::unfinished)]) damage.unfinished = true;
  return data;
}

}  // namespace reperf
