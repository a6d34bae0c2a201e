#pragma once

#include "symbols/binary.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// The file that has the code of a kernel, or of what it has loaded, at the addresses of its
/// symbols: an image that the user has named, or else, if `takes_memory`, /proc/kcore or the copy
/// that `record --kcore` or `buildid-cache -k` has made of it.
std::optional<ElfFile> open_kernel_image(const Binary& binary, bool takes_memory);

/// Where a build-id cache keeps its copies of kcore, as BUILD-ID/TIME/kcore.
std::string kcore_cache(const std::string& cache_root);

/// The path of a kernel's image if one is named or installed, and otherwise its usual name.
std::string kernel_image_name(const Binary& kernel);

}  // namespace reperf
