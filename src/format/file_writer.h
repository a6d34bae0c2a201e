#pragma once

#include <string>

#include "format/file_header.h"

namespace reperf {

/// Writes a perf.data file: events, then records, then features. One thread at a time may use it.
class FileWriter {
 public:
  /// Writes the header and the events. The descriptor and the events must outlive the writer.
  FileWriter(int fd, std::string name, const EventList& events,
             ByteOrder order = ByteOrder::native);

  /// Appends whole records. If that fails, the file keeps what earlier calls wrote.
  void append(Bytes records);

  /// Writes the features that are present and completes the header.
  void finish(const Features& features);

  /// Completes the header without features, which needs no further space on the disk.
  void finish_bare();

  [[nodiscard]] u64 size() const { return raw(end_); }

 private:
  void write_at(FileOffset offset, Bytes bytes);
  void write_header();

  int fd_;
  std::string name_;
  const EventList& events_;
  FileHeader header_;
  FileOffset end_{};
};

}  // namespace reperf
