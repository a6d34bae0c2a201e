#pragma once

#include <optional>
#include <string>

#include "base/files/destination.h"
#include "base/files/temporary_name.h"

namespace reperf {

/// What a new file takes over from whatever had its name.
enum class Inherits : u8 {
  /// For names that we chose ourselves, as in a cache. Even a symbolic link is replaced.
  nothing,
  /// Links are followed, and stay links.
  place,
  /// Also a replaced file's mode, ACL and owner.
  place_and_permissions,
};

/// Writes a file atomically. It has no name (O_TMPFILE) until `publish`, so however the process
/// ends before that, nothing is left and an earlier file is untouched. On a file system that lacks
/// unnamed files it has a TemporaryName. Descriptors, devices and pipes are written directly.
class ReplacingFile {
 public:
  /// Throws if the path cannot be written. `mode` is for a new file, and the umask applies to it.
  ReplacingFile(const std::string& path, mode_t mode,
                Inherits inherits = Inherits::place_and_permissions);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const Destination& destination() const { return destination_; }
  [[nodiscard]] bool is_pending() const { return pending_; }

  void write(Bytes bytes) const;
  void publish();

 private:
  void create(mode_t mode);
  void inherit_permissions(const struct stat& earlier);
  [[nodiscard]] bool link_as(const std::string& path) const;
  /// Calls `make` with one name after another, until it succeeds with one that was free.
  void take_temporary_name(const std::function<bool(const std::string&)>& make);
  [[noreturn]] void fail() const;

  Destination destination_;
  std::optional<TemporaryName> temporary_;
  UniqueFd fd_;
  bool pending_ = false;
};

constexpr mode_t kPrivateMode = 0600;
constexpr mode_t kPublicMode = 0666;
/// The extended attribute that holds a file's ACL.
constexpr const char* kAclAttribute = "system.posix_acl_access";

}  // namespace reperf
