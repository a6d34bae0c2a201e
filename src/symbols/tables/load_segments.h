#pragma once

#include <vector>
#include "base/types.h"

namespace reperf {

class ElfFile;

/// The part of a PT_LOAD segment that comes from the file.
struct LoadSegment {
  FileOffset offset;
  u64 size;
  ElfAddress address;
  bool executable;
  bool writable;

  /// Whether it holds the code that the linker wrote, where no JIT puts any.
  [[nodiscard]] bool is_text() const { return executable && !writable; }
};

/// In the order of their addresses.
std::vector<LoadSegment> load_segments(const ElfFile& file);

}  // namespace reperf
