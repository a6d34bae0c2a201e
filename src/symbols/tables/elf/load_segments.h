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
  /// With the zeros that follow that part.
  u64 size_in_memory = 0;

  /// Whether it holds the code that the linker wrote, where no JIT puts any.
  [[nodiscard]] bool is_text() const { return executable && !writable; }
};

/// In the order of their addresses.
std::vector<LoadSegment> load_segments(const ElfFile& file);

}  // namespace reperf
