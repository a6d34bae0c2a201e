#pragma once

#include <map>
#include <set>
#include "base/background.h"
#include "format/files/attachments.h"
#include "format/files/features.h"
#include "symbols/finding/build_id_cache.h"
#include "symbols/finding/jit_map_file.h"

namespace reperf {

struct KeepOptions {
  bool build_ids = true;
  /// Binaries are copied to the build-id cache.
  bool cache = true;
};

/// Collects what a report will need for names while the processes still run: binaries' build ids
/// and cached copies, JITs' symbols and guests' names. It works in the background. Any thread may
/// use it.
class BuildIdCollector {
 public:
  BuildIdCollector(const EventList& events, KeepOptions options);

  /// Looks for mappings and vCPU threads, and returns at once.
  void notice(Bytes records);

  /// Adds what has been found to a file's features, and returns the files to keep inside it.
  std::vector<Attachment> complete(Features& features);

  /// Call between two files, so that the second lists only its own binaries. Drops those that were
  /// last mapped by `time` and that `state`, its first records, does not map.
  void forget_unmapped(Bytes state, Timestamp time);

  /// Waits for the copies. Returns why some could not be made; empty if all were.
  std::string finish();

 private:
  /// One file that was mapped under some path.
  struct Version {
    MappedFile mapped;
    timespec modified{};
 Timestamp last_mapped{};
  };

  void inspect(const Record& record);
  void keep_binary(const MmapRecord& mmap, Timestamp time);
  void keep_copy(const BuildId& id, const std::string& path, int fd);

  const EventList& events_;
  KeepOptions options_;
  BuildIdCache cache_;

  std::mutex mutex_;
  std::map<std::string, std::vector<Version>> binaries_;
  std::map<Pid, JitMapFile> jit_maps_;
  std::map<std::string, std::pair<Pid, UniqueFd>> jitdumps_;
  std::map<Pid, std::string> guests_;

  /// Only the copying thread uses this.
  std::string trouble_;
  /// A copy takes long, and must not delay a look at the next short-lived process.
  BackgroundQueue copying_;
  BackgroundQueue inspecting_;
};

}  // namespace reperf
