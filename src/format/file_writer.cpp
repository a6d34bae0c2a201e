#include "format/file_writer.h"

#include <cerrno>

#include "base/file.h"
#include "base/formatted.h"

namespace reperf {

FileWriter::FileWriter(int fd, std::string name, const EventList& events, ByteOrder order)
    : fd_(fd), name_(std::move(name)), events_(events), header_{.order = order} {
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
  end_ = header_.data.offset = header_.attrs.end();
  write_header();
  write_at(start, out.bytes());
}

void FileWriter::append(Bytes records) {
  write_at(header_.data.end(), records);
  header_.data.size += records.size();
  end_ = header_.data.end();
}

void FileWriter::finish(const Features& features) {
  // The records are safe first, whether or not the features fit.
  finish_bare();
  const FileOffset contents_start =
      header_.data.end() + features.present.count() * Section::kEncodedSize;
  ByteWriter table(header_.order);
  ByteWriter contents(header_.order);
  for (u32 bit = 0; bit < features.present.size(); ++bit) {
    if (!features.present[bit]) continue;
    const size_t start = contents.size();
    encode_feature(Feature{bit}, contents, features, events_);
    Section{contents_start + start, contents.size() - start}.encode(table);
  }
  table.append(contents.bytes());
  write_at(header_.data.end(), table.bytes());
  end_ = header_.data.end() + table.size();
  header_.features = features.present;
  write_header();
}

void FileWriter::finish_bare() { write_header(); }

void FileWriter::write_header() {
  ByteWriter out(header_.order);
  encode_file_header(out, header_);
  write_at(FileOffset{0}, out.bytes());
}

void FileWriter::write_at(FileOffset offset, Bytes bytes) {
  const int error = write_all_at(fd_, offset, bytes);
  if (error == 0) return;
  throw system_error(formatted("cannot write to '{}'", name_), error,
                     error == EFBIG
                         ? "Raise the limit on file size (ulimit -f), or sample less often with -F."
                         : "Free some space, or name another place with -o.");
}

}  // namespace reperf
