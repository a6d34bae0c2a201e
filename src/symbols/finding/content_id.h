#pragma once

#include "format/records/build_id.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/elf/zip_directory.h"

namespace reperf {

// A binary that was linked without a build id is known by a checksum of its contents, in a form
// that can stand wherever a build id does. perf would reject the file for not having that id, so it
// never goes into perf's table.

/// The file's build id, or else its content id, for which all of it is read.
BuildId identify_binary(const ElfFile& file);

/// The content id of a zip, for which only its directory is read.
BuildId identify_zip(const ZipDirectory& directory);
/// Stands for a build that was overwritten before the recorder could read it. No file has this id.
BuildId missed_build_id();

/// True for the missed build too.
bool is_content_id(const BuildId& id);

/// Whether the file has this build id or content id.
bool has_identity(const ElfFile& file, const BuildId& id);

}  // namespace reperf
