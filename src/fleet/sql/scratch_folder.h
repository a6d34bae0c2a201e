#pragma once

#include <optional>
#include <string>

#include "base/files/file.h"
#include "base/files/temporary_name.h"

namespace reperf {

/// A private folder for large temporary files, in TMPDIR or else /var/tmp. It is locked while in
/// use, so that the next one can remove what a killed process left.
class ScratchFolder {
 public:
  ScratchFolder();

  /// With a final slash; empty if no folder could be made.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// A new file in it that has no name.
  [[nodiscard]] UniqueFd unnamed_file() const;

 private:
  std::string path_;
  UniqueFd lock_;
  std::optional<TemporaryName> name_;
};

}  // namespace reperf
