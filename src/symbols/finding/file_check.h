#pragma once

#include <functional>
#include <string>
#include "base/files/file.h"
#include "format/records/task_records.h"

namespace reperf {

/// Whether an open file is the very one that a mapping's device and inode named.
bool is_same_file(int fd, const FileIdentity& mapped);

/// Offers `accept` the files that a running process may have mapped from `path`, though they lie in
/// a container or have been deleted, until it returns true.
void offer_files_of_process(Pid pid, const std::string& path,
                            const std::function<bool(UniqueFd)>& accept);

}  // namespace reperf
