#include "format/files/writers/file_writer.h"

#include <unistd.h>
#include "format/records/record.h"

namespace reperf {
FileWriter::FileWriter(int fd, std::string name, const EventList& events, const Features& known,
                       ByteOrder order)
    : fd_(fd),
      name_(std::move(name)),
      events_(events),
      header_{.order = order, .features = known.present} {
  const FileOffset start{FileHeader::kSize};
  ByteWriter out(order);
  std::vector<Section> id_lists;
  for (const RecordedEvent& event : events) {
    id_lists.push_back({start + out.size(), event.ids.size() * sizeof(EventId)});
    for (const EventId id : event.ids) out.write(id);
  }
  header_.attr_entry_size = events.front().attr.size + Section::kEncodedSize;
  header_.attrs = {start + out.size(), events.size() * header_.attr_entry_size};
  for (const RecordedEvent& event : events) {
    encode_attr(out, event.attr);
    id_lists[raw(event.index)].encode(out);
  }

  ByteWriter marker(order);
  marker.append(marker_record(RecordType::finished_round, order));
  encode_record(marker, RecordType::event_type, 0, [&] {
    marker.write(u64{0});
    marker.append(encode_features(known, start, out));
  });
  header_.features.set(raw(Feature::unfinished));
  marker_ = marker.bytes();
  table_as_record_ = marker_.substr(kRecordHeaderSize, kRecordHeaderSize);
  marker_.replace(kRecordHeaderSize, kRecordHeaderSize, kRecordHeaderSize, '\0');
  out.pad(round_up(out.size(), sizeof(u64)) - out.size());
  end_ = header_.data.offset = start + out.size();
  write_at(start, out.bytes());
  write_header(header_);
}

std::string FileWriter::encode_features(const Features& features, FileOffset start,
                                        ByteWriter& sections) const {
  ByteWriter table(header_.order);
  for (u32 bit = 0; bit < features.present.size(); ++bit) {
    if (!features.present[bit]) continue;
    const size_t before = sections.size();
    encode_feature(Feature{bit}, sections, features, events_);
    Section{start + before, sections.size() - before}.encode(table);
  }
  return table.bytes();
}

void FileWriter::append(Bytes records) {
  const int error = write_all_at(fd_, end_, records);
  if (error == 0) {
    end_ = end_ + records.size();
    return;
  }
  // Keeps the whole records that reached the disk, less room for the marker that must follow.
  const u64 written = std::max<u64>(file_status(fd_).st_size, raw(end_)) - raw(end_);
  for (u64 kept = 0; const auto record = first_record(records.subspan(kept), header_.order);) {
    const u64 size = record->size() + trailing_payload_size(*record);
    if ((kept += size) + marker_.size() > std::min<u64>(written, records.size())) break;
    end_ = end_ + size;
  }
  throw write_failure(name_, error);
}

void FileWriter::commit() {
  write_at(end_, marker_);
  FileHeader header = header_;
  header.data.size = end_ + kRecordHeaderSize - header.data.offset;
  extend_data(header);
  end_ = end_ + marker_.size();
}

void FileWriter::extend_data(const FileHeader& header) {
  if (header_.data.size > 0) write_at(header_.data.end(), table_as_record_);
  write_header(header);
}

void FileWriter::finish(const Features& features, std::span<const Attachment> attachments) {
  Features all = features;
  all.present[raw(Feature::attachments)] = !attachments.empty();
  FileHeader header = header_;
  header.features = all.present;
  ByteWriter out(header.order);
  out.append(marker_record(RecordType::finished_round, header.order));
  header.data.size = end_ + out.size() - header.data.offset;

  ByteWriter sections(header.order);
  const FileOffset sections_start = header.data.end() + all.present.count() * Section::kEncodedSize;
  out.append(encode_features(all, sections_start, sections));
  const FileOffset attachments_start = sections_start + sections.size();
  const FileOffset end = write_attachments(attachments_start, attachments);
  if (!attachments.empty()) {
    // They follow all other sections, wherever their entry stands in the table.
    const size_t entry =
        out.size() - (all.present >> raw(Feature::attachments)).count() * Section::kEncodedSize;
    out.patch(entry, attachments_start);
    out.patch(entry + sizeof(FileOffset), u64{end - attachments_start});
  }
  out.append(sections.bytes());
  write_at(end_, out.bytes());
  extend_data(header);
  end_ = end;
}

FileOffset FileWriter::write_attachments(FileOffset start,
                                         std::span<const Attachment> attachments) {
  for (const Attachment& attachment : attachments) {
    const u64 size = file_status(attachment.fd.get()).st_size;
    ByteWriter name(header_.order);
    encode_attachment_start(name, attachment.name, size);
    write_at(start, name.bytes());
    start = start + name.size();
    std::string block;
    for (u64 done = 0; done < size; done += block.size()) {
      // Should the file shrink meanwhile, zeros take its place.
      block.assign(std::min(kMiB, size - done), '\0');
      read_at(attachment.fd.get(), FileOffset{done}, block);
      write_at(start + done, block);
    }
    start = start + size;
  }
  return start;
}

void FileWriter::salvage() noexcept {
  const u64 table_size = marker_.size() - kRecordHeaderSize;
  try {
    if (end_ > header_.data.end() + (header_.data.size > 0 ? table_size : 0)) commit();
  } catch (const std::exception&) {
    // The last round that was committed stands.
  }
  if (header_.data.size == 0) return;
  try {
    // Once records stand in place of the table's first entry, this is the layout of a finished
    // file.
    const std::string round = marker_record(RecordType::finished_round, header_.order);
    const std::string first_entry = round + round;
    FileHeader header = header_;
    header.data.size += first_entry.size();
    header.features.reset(raw(Feature::unfinished));
    end_ = header_.data.end() + table_size;
    write_at(header_.data.end(), first_entry);
    write_header(header);
    std::ignore = ::ftruncate(fd_, static_cast<off_t>(raw(end_)));
  } catch (const std::exception&) {
    // It is still valid, as an unfinished file.
  }
}

void FileWriter::write_header(const FileHeader& header) {
  ByteWriter out(header.order);
  encode_file_header(out, header);
  write_at(FileOffset{0}, out.bytes());
  header_ = header;
}

void FileWriter::write_at(FileOffset offset, Bytes bytes) {
  if (const int error = write_all_at(fd_, offset, bytes)) throw write_failure(name_, error);
}

}  // namespace reperf
