#pragma once

#include <functional>
#include <string>

#include "base/files/file.h"

namespace reperf {

/// An open directory, to which files are added durably. No symbolic link inside it is followed.
/// Failures are thrown as PassingError if the disk is full or away, and otherwise as Error.
class Folder {
 public:
  /// Refuses a link that leads from another user to a directory that is not theirs.
  static Folder open(const std::string& path);
  /// The same, after making it and its parents. The umask applies to each `mode`.
  static Folder make(const std::string& path, mode_t mode);

  /// Makes it if it is missing.
  [[nodiscard]] Folder subfolder(const std::string& name, mode_t mode) const;
  /// `write` fills a descriptor, and returns 0 or an errno. The file appears whole and durable, or
  /// not at all. If a regular file has that name, it stays.
  void add(const std::string& name, mode_t mode, const std::function<int(int)>& write) const;
  /// Succeeds if there is no such file.
  void remove(const std::string& name) const;

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(const std::string& name) const {
    return path_ + (path_ == "/" ? "" : "/") + name;
  }

  /// Starts the name of a file that is being written, where it cannot go without. Query engines
  /// skip names with a dot in front.
  static constexpr std::string_view kUnfinished = ".unfinished-";

 private:
  Folder(int fd, std::string path);
  void sync() const;

  UniqueFd fd_;
  std::string path_;
};

}  // namespace reperf
