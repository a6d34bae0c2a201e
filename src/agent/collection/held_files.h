#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <mutex>
#include <unordered_map>

#include "capture/names/mapped_file.h"
#include "format/records/events/event_list.h"

namespace reperf {

class BinaryCatalog;

/// Whether it maps the code of a file that may be a binary.
bool is_binary_mapping(const MmapRecord& mmap);

/// Holds mapped binaries open, so that they can be read after they were deleted or their container
/// has gone. It does for a live session what the build-id cache does for a recording, with no copy.
/// Any thread may use it.
class HeldFiles {
 public:
  /// Call it as soon as the mapping is known. If its process has ended already, the file is looked
  /// for where that one's ancestors see it.
  void hold(const MmapRecord& mmap, const absl::flat_hash_map<Pid, Pid>& parents);
  /// Notes that tell which build each of these records' mappings is of. They must precede them.
  std::string identify(Bytes records, const EventList& events);
  /// By the name that a FileFinder asks for. Empty if it is not held, or has been overwritten.
  UniqueFd open(const std::string& name);
  /// Lets go of the files that are not in the catalog and have not been mapped lately.
  void release_unused(const BinaryCatalog& catalog);

 private:
  using Steady = std::chrono::steady_clock;

  struct File {
    std::string path;
    FileIdentity identity;
    UniqueFd fd;
    /// The process through which it was found.
    Pid witness = Pid::none;
    /// Since the last `release_unused`.
    bool was_mapped = true;
    /// Once it has been read: what it was like then, and its id, which is empty if it is no ELF.
    std::optional<FileStamp> stamp;
    BuildId id;
    std::string id_in_hex;
    /// Its separate symbols, if they are in a container.
    UniqueFd debug_fd;
    /// What the last note said.
    BuildId announced;
  };

  File* find(const MmapRecord& mmap);
  static void read_identity(File& file);

  std::mutex mutex_;
  std::unordered_multimap<u64, File> by_inode_;
  /// Notes that take back what was said of released files, so that catalogs do not grow.
  ByteWriter retractions_;
  Steady::time_point next_release_;
};

}  // namespace reperf
