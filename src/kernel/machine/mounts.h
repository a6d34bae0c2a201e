#pragma once

#include <string>
#include <vector>

#include "base/files/file.h"

namespace reperf {

struct Mount {
  std::string directory;
  std::string type;
  std::string options;
};

std::vector<Mount> read_mounts();

/// The root of a new mount that is attached nowhere, so that no other process sees it. Empty
/// without CAP_SYS_ADMIN.
UniqueFd mount_detached(const char* type);

/// The hierarchy of cgroups that events can be confined to.
class CgroupTree {
 public:
  /// Throws if there is none.
  CgroupTree();

  [[nodiscard]] const std::string& root() const { return root_; }

  /// Opens a cgroup, named by its path in the hierarchy.
  [[nodiscard]] UniqueFd open(std::string_view name) const;

  /// The cgroups that a name or a regular expression stands for.
  [[nodiscard]] std::vector<std::string> expand(std::string_view pattern) const;

 private:
  std::string root_;
};

}  // namespace reperf
