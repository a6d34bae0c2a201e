#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/files/file.h"

namespace reperf {

// A process writes its perf-PID.map into its own /tmp, under the id that it has in its own
// namespace. With that directory held, the map can be read after the process and its container have
// ended.

/// Empty if the process has gone.
UniqueFd open_tmp_of(Pid pid);
/// The id in its own namespace; `pid` if the process has gone.
Pid own_id_of(Pid pid);
/// The map's name in there.
std::string own_jit_map_name(Pid pid);

/// Nothing if there is no map, or if a user other than the process's `owner` could have planted it.
std::optional<struct stat> jit_map_status(int directory, const std::string& name, uid_t owner);
/// Empty unless the name still leads to the file that had that status.
UniqueFd open_jit_map(int directory, const std::string& name, const struct stat& status);

/// All of the above, for a running process.
UniqueFd open_jit_map_of(Pid pid);

/// "/tmp/perf-PID.map".
std::string jit_map_path(Pid pid);
/// The inverse; nothing for any other path.
std::optional<Pid> process_of_jit_map(std::string_view path);

}  // namespace reperf
