#pragma once

#include <memory>

#include "cli/syntax/options.h"
#include "symbols/finding/caches/build_id_cache.h"
#include "symbols/finding/debug/debuginfod.h"

namespace reperf {

/// --debuginfod, for the commands that fill the build-id cache.
class DebugDownloads {
 public:
  Option option(std::string_view help);
  [[nodiscard]] bool wanted() const { return !urls_.empty(); }

  /// Fetches a binary's debug file into the cache, unless its DWARF is at hand. True if it did. The
  /// first call sets DEBUGINFOD_URLS, so no other thread may run then.
  bool complete(const ElfFile& binary, const std::string& path, const BuildIdCache& cache);
  /// Prints what went wrong with the servers, if anything.
  void conclude() const;

 private:
  std::string urls_;
  std::unique_ptr<Debuginfod> servers_;
};

}  // namespace reperf
