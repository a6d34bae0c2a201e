#pragma once

#include <span>
#include "format/files/features/attachments.h"
#include "format/files/features/features.h"

namespace reperf {

/// Takes a recording's records, in rounds. One thread at a time may use it.
class RecordingWriter {
 public:
  RecordingWriter() = default;
  RecordingWriter(const RecordingWriter&) = delete;
  RecordingWriter& operator=(const RecordingWriter&) = delete;
  virtual ~RecordingWriter() = default;

  /// Appends whole records, with any payloads that follow them.
  virtual void append(Bytes records) = 0;
  /// Ends a round. All that was appended can then be read, whatever happens to this process.
  virtual void commit() = 0;
  /// Adds what could not be known at the start, where the format has a place for it.
  virtual void finish(const Features& features, std::span<const Attachment> attachments) = 0;
  /// After a failure, leaves what was written in the best state that needs no further space.
  virtual void salvage() noexcept = 0;

  [[nodiscard]] virtual u64 size() const = 0;

 protected:
  static Error write_failure(const std::string& name, int error);
};

}  // namespace reperf
