#pragma once

#include <string_view>
#include <vector>

#include "symbols/tables/elf/elf_file.h"

namespace reperf {

struct PltTarget {
  /// The function's linkage name; empty for one of the binary's own that is chosen at load time.
  /// It lasts as long as the binary.
  std::string_view name;
  /// For such an ifunc, the address of its resolver function.
  ElfAddress ifunc_resolver{};
};

/// A stub through which a binary calls a function that the dynamic linker finds.
struct PltStub {
  ElfAddress start{};
  u64 size = 0;
  PltTarget target;
};

std::vector<PltStub> find_plt_stubs(const ElfFile& binary);

}  // namespace reperf
