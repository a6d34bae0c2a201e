#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "format/files/recording.h"
#include "reading/session/tallies/record_counts.h"

namespace reperf {

/// The first corrupt place in a recording. Any thread may report one.
class CorruptionLog {
 public:
  /// `fatal` says that nothing after it could be read.
  void report(Position position, std::string_view cause, bool fatal = false);
  /// The same for the start of a record.
  void report(Position position, RecordType type, std::string_view cause, bool fatal = false);

  /// What to tell the user once the rest has been shown; nothing if all was well.
  [[nodiscard]] std::optional<Error> error(const Recording& recording) const;

 private:
  struct Entry {
    Position position;
    std::string cause;
  };

  mutable std::mutex mutex_;
  std::optional<Entry> first_skipped_;
  std::optional<Entry> first_fatal_;
};

/// What the recording lacks, and what in it was passed over, in one warning each.
std::vector<std::string> describe_gaps(const Recording& recording, const RecordCounts& counts);

}  // namespace reperf
