#pragma once

#include "history/binaries/binary_catalog.h"

namespace reperf {

// To run from huge pages, a program copies its text to anonymous or hugetlbfs memory at the same
// addresses. The record of that looks like the one of a JIT that is given the addresses of an
// unloaded library, since the kernel reports no munmap. Our recorder looks at the process, and adds
// a record that puts the file back (capture/names/copied_text_watch.h). For other recordings,
// and processes that were too brief, these are the cases that need no such look.

/// Maps the region, but keeps the text that it is only a copy of.
void map_keeping_copied_text(AddressSpace& space, RegionStore& store, const MapChange& change);

}  // namespace reperf
