#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include "format/records/build_id.h"

namespace reperf {

class ElfFile;

/// A function and the line that it is at. The texts are safe to print, and may be empty.
struct SourceFrame {
  std::string_view function;
  std::string_view file;
  u32 line = 0;
};

/// Tells places within one real function apart: by inlined function, file and line.
struct SourceDetail {
  /// "NAME (inlined)"; empty for that function itself.
  std::string inlined;
  std::string_view file;
  u32 line = 0;
};

/// A binary's inlined functions and source lines, read from DWARF as they are asked for. Any thread
/// may use it, but it takes a lock, so callers keep what they have found.
class SourceMap {
 public:
  /// Finds the file that dwz made for what several binaries share, by its path and build id.
  using FindShared =
      std::function<std::unique_ptr<ElfFile>(const std::string& path, const BuildId& id)>;

  /// `debug` is the separate debug file, or null.
  SourceMap(ElfFile binary, std::unique_ptr<ElfFile> debug, const FindShared& find_shared);
  ~SourceMap();

  /// Innermost first: each inlined function, then the one that holds the code. Empty if nothing is
  /// known. They last as long as the map.
  [[nodiscard]] std::span<const SourceFrame> frames_at(FileOffset offset) const;

  /// Returns a key for `detail`. It is a hash, so it is the same in every run, and never 0.
  [[nodiscard]] u64 intern(SourceDetail detail) const;
  [[nodiscard]] const SourceDetail& detail(u64 number) const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
  mutable std::mutex mutex_;
};

/// The path and build id of the dwz file that a debug file refers to; an empty path if none.
std::pair<std::string, BuildId> shared_debug_link(const ElfFile& debug);

}  // namespace reperf
