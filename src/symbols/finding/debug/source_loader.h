#pragma once

#include <memory>
#include "symbols/finding/file_finder.h"

namespace reperf {

/// A binary's lines and inlined functions, from wherever its DWARF is; null if it has none. The
/// arguments must outlive it.
std::shared_ptr<const SourceMap> read_source_map(const FileFinder& files,
                                                 const BinaryIdentity& binary);

/// Adds the files that the DWARF in `debug` refers to, to those of an archive.
void collect_dwarf_files(const FileFinder& files, const BinaryIdentity& binary,
                         const ElfFile& debug, std::vector<Attachment>& attachments);

}  // namespace reperf
