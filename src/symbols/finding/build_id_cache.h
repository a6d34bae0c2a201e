#pragma once

#include <string>
#include <vector>
#include "format/records/build_id.h"
#include "symbols/finding/debug_files.h"

namespace reperf {

/// Adds to and removes from a cache in perf's layout: ROOT/PATH/ID/LEAF, found through the link
/// ROOT/.build-id/I/D. A ledger there names the entries that we added, and only those are evicted.
/// Any number of threads and processes may use it.
class BuildIdCache {
 public:
  struct Entry {
    std::string id;
    std::string path;
  };

  /// Takes its size limit from REPERF_CACHE_LIMIT, and throws if that is no size.
  explicit BuildIdCache(SymbolDirectories directories);

  [[nodiscard]] const std::string& root() const { return directories_.build_id_cache; }

  /// Whether the cache has that file. If so, it is marked as just used, which delays its eviction.
  [[nodiscard]] bool touch(const BuildId& id, std::string_view leaf) const;

  /// Copies an open file in as `leaf`, such as "elf"; with `may_link`, a hard link will do.
  /// Throws if that fails.
  void add(const BuildId& id, const std::string& path, std::string_view leaf, int fd,
           bool may_link) const;

  [[nodiscard]] std::vector<Entry> list() const;
  void remove(const Entry& entry) const;

 private:
  void enter_in_ledger(const Entry& entry, u64 size) const;
  [[nodiscard]] std::string directory_of(const Entry& entry) const;
  [[nodiscard]] std::string link_of(const std::string& id) const;

  SymbolDirectories directories_;
  u64 limit_;
};

}  // namespace reperf
