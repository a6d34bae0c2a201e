#pragma once

#include <string>
#include "base/file.h"

namespace reperf {

/// The place where a running process would write its perf-PID.map: in its own /tmp, under the id
/// that it has in its own namespace. It can be read after the process and its container have ended.
class JitMapFile {
 public:
  /// Empty if the process has gone.
  explicit JitMapFile(Pid pid);

  explicit operator bool() const { return static_cast<bool>(directory_); }
  /// Empty if there is none, or if another user could have planted it.
  [[nodiscard]] UniqueFd open() const;

 private:
  UniqueFd directory_;
  std::string name_;
  uid_t owner_ = 0;
};

/// "/tmp/perf-PID.map".
std::string jit_map_path(Pid pid);

}  // namespace reperf
