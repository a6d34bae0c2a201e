#pragma once

#include <map>
#include <mutex>
#include <set>

#include "capture/names/awaited_queue.h"
#include "capture/names/mapped_file.h"
#include "format/files/features/features.h"
#include "history/binaries/file_versions.h"
#include "symbols/finding/caches/build_id_cache.h"

namespace reperf {

/// Finds out which build each mapping is of, and has the cache keep a copy of it.
///
/// The kernel names a mapping's file by its inode, and we open it a moment later. By then it may
/// have been overwritten, so what we read counts only if the file is older than the mapping.
/// Otherwise the mapping is marked as missed, and gets no names rather than another build's.
///
/// One thread may call `inspect` while another uses the rest.
class BuildIdCollector {
 public:
  explicit BuildIdCollector(bool caches) : caches_(caches), cache_(SymbolDirectories::standard()) {}

  /// `time` is that of the record, and `wall` the same moment by the clock of files.
  void inspect(const MmapRecord& mmap, Timestamp time, WallTime wall);

  /// Appends records for what has been found since the last call, or since `start_file`.
  void take_news(ByteWriter& out);
  /// Adds all that has been found to a file's features.
  void complete(Features& features);
  /// Call between two files, so that the second lists only its own binaries. Drops those that were
  /// last mapped by `time` and that `state`, its first records, does not map.
  void start_file(Bytes state, std::optional<Timestamp> time, const EventList& events);

  AwaitedQueue& copies() { return copying_; }
  /// Why some copies could not be made, once they have been waited for; empty if all were.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  struct Version {
    /// Empty if the file could not be opened, or is no binary.
    BuildId id;
    /// Set if `id` was read from the file.
    std::optional<FileStamp> stamp;
    /// Its path led to it here, and not just in a container.
    bool was_reachable = false;
    WallTime first_mapped;
    Timestamp last_mapped{};
    bool announced = false;
  };
  struct Path {
    FileVersions<Version> versions;
    /// What perf's record for the path has said in this file.
    BuildId listed;
    bool has_notes = false;
  };

  [[nodiscard]] std::optional<Version> version_at(const MmapRecord& mmap, Timestamp time);
  void add_version(const MmapRecord& mmap, const Version& found, bool same_as_unread);
  /// Keeps a binary's separate debug file, and the dwz file that this refers to.
  void keep_debug_files(const ElfFile& binary, const Version& version, const MmapRecord& mmap);
  void keep_debug_file(const BuildId& id, const std::string& path, const ElfFile& file);
  void keep_copy(const BuildId& id, const FileStamp& stamp, const std::string& path, UniqueFd fd);

  bool caches_;
  BuildIdCache cache_;
  /// Never held while a file is read.
  std::mutex mutex_;
  std::map<std::string, Path, std::less<>> paths_;
  /// The paths that have a version to announce.
  std::set<std::string> news_;
  /// Only the copying thread writes this.
  std::string trouble_;
  /// A copy takes long, and must not delay a look at the next short-lived process.
  AwaitedQueue copying_;
};

}  // namespace reperf
