#pragma once

#include <memory>
#include "symbols/finding/file_finder.h"

namespace reperf {

/// A binary's lines and inlined functions, from wherever its DWARF is; null if it has none.
std::shared_ptr<const SourceMap> read_source_map(const FileFinder& files,
                                                 const BinaryIdentity& binary);

}  // namespace reperf
