#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files/file.h"

namespace reperf {

/// The kernel's tracing file system, found on first use. If it is not mounted, root gets a detached
/// mount (fsmount), which no other process sees and which ends with this object.
class Tracefs {
 public:
  Tracefs() = default;
  explicit Tracefs(std::string directory) : directory_(std::move(directory)) {}

  /// Why tracepoints cannot be used, with the remedy; nothing if they can.
  [[nodiscard]] std::optional<Error> obstacle() const;

  /// The tracepoints, as "system:name", that match two patterns. These throw the obstacle.
  [[nodiscard]] std::vector<std::string> find(std::string_view system, std::string_view name) const;
  [[nodiscard]] u64 id_of(std::string_view tracepoint) const;
  [[nodiscard]] std::string format_of(std::string_view tracepoint) const;

  /// The contents of a file below the mount; empty if it cannot be read.
  [[nodiscard]] std::string read(std::string_view path) const;
  /// Opens a file below the mount for appending. On failure the result is empty and errno is set.
  [[nodiscard]] UniqueFd open_to_append(std::string_view path) const;

 private:
  const std::string& directory() const;

  mutable std::string directory_;
  mutable UniqueFd private_mount_;
};

}  // namespace reperf
