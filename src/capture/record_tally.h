#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/features.h"
#include "format/task_records.h"

namespace reperf {

/// Looks over records on their way to the file, for what its features and the summary will say.
class RecordTally {
 public:
  explicit RecordTally(const EventList& events) : events_(events) {}

  void add(Bytes records);

  /// Adds the times of the first and last samples, and the build ids of mapped files.
  void complete(Features& features) const;

  [[nodiscard]] u64 samples() const { return samples_; }
  /// Records that the kernel reported lost along the way.
  [[nodiscard]] u64 lost() const { return lost_; }
  [[nodiscard]] u64 throttles() const { return throttles_; }

 private:
  struct MappedFile {
    FileIdentity identity;
    /// Empty if it has none, or was gone before we could look.
    BuildId build_id;
  };

  void note_mapping(const MmapRecord& mmap);

  const EventList& events_;
  u64 samples_ = 0;
  u64 lost_ = 0;
  u64 throttles_ = 0;
  Timestamp first_{~u64{0}};
  Timestamp last_{};
  std::map<std::string, std::vector<MappedFile>, std::less<>> files_;
};

}  // namespace reperf
