#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

/// A function and the line that it is at. The texts may be empty.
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
  /// Where instructions are told apart: the offset in the function, plus one.
  u32 instruction = 0;
};

/// A binary's inlined functions and source lines, read as they are asked for. Any thread may use
/// it, but it takes a lock, so callers keep what they have found.
class SourceMap {
 public:
  /// Reads the frames at an offset from DWARF or another table. It is called under the lock, once
  /// for each offset. Its texts are copied, and its names demangled.
  using Lookup = std::function<std::vector<SourceFrame>(FileOffset)>;
  /// Says what the lookups so far have lacked.
  using Problem = std::function<std::string()>;

  explicit SourceMap(Lookup lookup, Problem problem = {});
  ~SourceMap();

  /// Innermost first: each inlined function, then the one that holds the code, whose name is empty.
  /// Empty if nothing is known. They are safe to print, and last as long as the map.
  [[nodiscard]] std::span<const SourceFrame> frames_at(FileOffset offset) const;

  /// Makes `frames_at` leave names mangled. Call it before any is asked for.
  void keep_mangled() const;

  /// A warning that includes its fix; empty if there is none.
  [[nodiscard]] std::string problem() const;

  /// Returns a key for `detail`. It is a hash, so it is the same in every run, and always odd.
  [[nodiscard]] u64 intern(SourceDetail detail) const;
  [[nodiscard]] const SourceDetail& detail(u64 number) const;

 private:
  struct Known;

  Lookup lookup_;
  Problem problem_;
  std::unique_ptr<Known> known_;
  mutable std::mutex mutex_;
};

}  // namespace reperf
