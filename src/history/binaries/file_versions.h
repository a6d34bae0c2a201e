#pragma once

#include <map>
#include <tuple>

#include "format/records/task_records.h"

namespace reperf {

/// What the files under one path held over time. A path can lead to one file after another, and a
/// file can be overwritten in place, so a version is known by its file and the time from which
/// mappings are of it.
template <class T>
class FileVersions {
 public:
  struct Key {
    FileIdentity file;
    Timestamp since{};

    bool operator<(const Key& other) const {
      return std::tie(file.inode, file.generation, file.major, file.minor, since) <
             std::tie(other.file.inode, other.file.generation, other.file.major, other.file.minor,
                      other.since);
    }
  };

  /// The version that a mapping of `file` at `time` is of; null if none is known.
  T* find(const FileIdentity& file, Timestamp time) {
    auto next = entries.upper_bound({file, time});
    return next != entries.begin() && (--next)->first.file == file ? &next->second : nullptr;
  }

  std::map<Key, T> entries;
};

}  // namespace reperf
