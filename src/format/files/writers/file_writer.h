#pragma once

#include <string>
#include "format/files/file_header.h"
#include "format/files/writers/recording_writer.h"

namespace reperf {

/// Writes a perf.data file that is valid at every instant.
///
/// Features may lie anywhere, so those that are known at the start are written then. Only their
/// table must follow the data. Each round therefore ends in a copy of that table, and the header,
/// which is written last, lets the data end there. The table's first entry belongs to a feature
/// that no reader uses, and is empty. Just before the data grows beyond a table, that entry becomes
/// the header of a record of an obsolete type, so that readers skip the table.
class FileWriter final : public RecordingWriter {
 public:
  /// The descriptor and the events must outlive the writer.
  FileWriter(int fd, std::string name, const EventList& events, const Features& known,
             ByteOrder order = ByteOrder::native);

  void append(Bytes records) override;
  void commit() override;
  void finish(const Features& features, std::span<const Attachment> attachments) override;
  void salvage() noexcept override;
  [[nodiscard]] u64 size() const override { return raw(end_); }

 private:
  /// Returns the table for sections that start at `start`.
  std::string encode_features(const Features& features, FileOffset start,
                              ByteWriter& sections) const;
  FileOffset write_attachments(FileOffset start, std::span<const Attachment> attachments);
  void write_at(FileOffset offset, Bytes bytes);
  /// Writes a header whose data takes in the latest table.
  void extend_data(const FileHeader& header);
  void write_header(const FileHeader& header);

  int fd_;
  std::string name_;
  const EventList& events_;
  /// As it is on the disk.
  FileHeader header_;
  /// What ends a round: FINISHED_ROUND, and the table.
  std::string marker_;
  /// The record header for a table. It cannot stand there from the start: as an entry, it names a
  /// section beyond the end of the file, and perf 7 then refuses the file.
  std::string table_as_record_;
  FileOffset end_{};
};

}  // namespace reperf
