#pragma once

#include "format/records/task_records.h"

namespace reperf {

/// Whether an open file is the very one that a mapping's device and inode named.
bool is_same_file(int fd, const FileIdentity& mapped);

}  // namespace reperf
