#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>
#include "format/records/build_id.h"
#include "symbols/finding/debug/debug_files.h"

namespace reperf {

/// Adds to and removes from a cache in perf's layout: ROOT/PATH/ID/LEAF, found through the link
/// ROOT/.build-id/I/D. Recordings depend on the copies, so none is removed unasked. A ledger there
/// names the entries that we added, and REPERF_CACHE_LIMIT evicts only those. Any number of threads
/// and processes may use it.
class BuildIdCache {
 public:
  struct Entry {
    std::string id;
    std::string path;
  };

  struct Usage {
    Entry entry;
    u64 size = 0;
    /// When it was last added or touched.
    std::chrono::system_clock::time_point used;
  };

  /// Takes its size limit, if any, from REPERF_CACHE_LIMIT, and throws if that is no size.
  explicit BuildIdCache(SymbolDirectories directories);

  [[nodiscard]] const std::string& root() const { return directories_.build_id_cache; }

  /// Whether the cache has that file. If so, it is marked as just used, which delays its eviction.
  [[nodiscard]] bool touch(const BuildId& id, std::string_view leaf) const;

  /// Where a binary or debug file belongs, "elf" or "debug"; empty if the cache has all that it
  /// offers, and then the entry is marked as just used. A copy is only ever replaced by a richer
  /// one.
  [[nodiscard]] std::string_view leaf_for(const BuildId& id, const ElfFile& file) const;
  /// Copies an open file in as `leaf`; with `may_link`, a hard link will do. Throws if that fails
  /// or the file changes meanwhile, and then an earlier copy stays.
  void add(const BuildId& id, const std::string& path, std::string_view leaf, int fd,
           bool may_link) const;

  [[nodiscard]] std::vector<Entry> list() const;
  void remove(const Entry& entry) const;

  /// Those of the entries that exist, the most recently used first.
  [[nodiscard]] std::vector<Usage> measure(std::vector<Entry> entries) const;

  /// A note that the cache is large, with the command that prunes it. It looks once a week at most,
  /// and otherwise costs one system call. Empty if there is nothing to say.
  [[nodiscard]] std::string weekly_size_note() const;

 private:
  /// `added` is null if an existing entry has grown.
  void update_ledger(const Entry* added, u64 size) const;
  /// Returns the lines of the ledger that remain.
  [[nodiscard]] std::string evict(std::string_view ledger, u64 limit) const;
  [[nodiscard]] std::string directory_of(const Entry& entry) const;
  [[nodiscard]] std::string link_of(const std::string& id) const;

  SymbolDirectories directories_;
  std::optional<u64> limit_;
};

}  // namespace reperf
