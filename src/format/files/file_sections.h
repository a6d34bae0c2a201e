#pragma once

#include "format/files/recording.h"

namespace reperf {

/// Reads the events and features that a file's header points to, and notes what is missing.
/// Returns the section that holds the records. Throws Malformed if there are no usable events.
Section read_file_sections(int fd, u64 file_size, Recording& recording);

}  // namespace reperf
