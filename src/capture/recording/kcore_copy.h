#pragma once

#include <string>

#include "symbols/finding/caches/build_id_cache.h"

namespace reperf {

// A copy of a kcore is a directory, as perf has it: `kallsyms` and `modules` are the files from
// beside the original, and `kcore` is an ELF core with only the code of the kernel and its modules.

/// Adds a copy of ROOT/proc/kcore to the cache, under the build id in ROOT/sys/kernel/notes, and
/// its kallsyms where readers look for it. Returns the copy's directory. Throws on failure.
///
/// Unless `always`, it returns nothing if a copy of the same boot and modules is there.
std::optional<std::string> cache_kcore(const std::string& kcore, const BuildIdCache& cache,
                                       bool always);
void remove_cached_kcores(const BuildIdCache& cache);

/// A recording with the running kernel's code: a directory of `data` and `kcore_dir`. It has a
/// temporary name until `publish`, so a start that fails leaves earlier recordings as they were.
class KcoreDirectory {
 public:
  explicit KcoreDirectory(std::string path);
  KcoreDirectory(const KcoreDirectory&) = delete;
  KcoreDirectory& operator=(const KcoreDirectory&) = delete;
  ~KcoreDirectory();

  /// Throws what the constructor would, but makes nothing.
  static void check(const std::string& path);

  /// Where to make the recording's file, before `publish`.
  [[nodiscard]] std::string data_path() const { return temporary_ + "/data"; }
  /// Gives the directory its name, and keeps what had that name as NAME.old.
  void publish();

 private:
  std::string path_;
  std::string temporary_;
};

}  // namespace reperf
