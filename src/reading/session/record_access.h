#pragma once

#include <memory>
#include <vector>

#include "base/files/file_map.h"
#include "format/files/recording.h"

namespace reperf {

/// Gives any thread the bytes of a recording's files: in place if they are mapped, or else a copy.
class RecordAccess {
 public:
  /// The recording must outlive it. See FileMap for why mapping has to be asked for.
  RecordAccess(const Recording& recording, bool may_map)
      : recording_(recording), map_(may_map ? recording.source->map() : nullptr) {}

  [[nodiscard]] bool is_mapped() const { return map_ != nullptr; }

  /// `buffer` has room for them, unless the files are mapped.
  Bytes read(Position position, size_t size, char* buffer) const {
    if (map_) return in_place(position, size);
    recording_.source->reread(position, {buffer, size});
    return {buffer, size};
  }

  /// For mapped bytes that will be walked next. A walk itself looks only so far ahead.
  [[gnu::always_inline]] void prefetch(Position position, size_t size) const {
    const Bytes start = in_place(position, std::min<size_t>(size, 2 * kKiB));
    for (size_t at = 0; at < start.size(); at += 64) __builtin_prefetch(&start[at]);
  }

  /// Bytes are held before they are read, and released after their last use.
  void hold(Position position, size_t size) const {
    if (map_) map_->hold(in_place(position, size));
  }
  void release(Position position, size_t size) const {
    if (map_) map_->release(in_place(position, size));
  }

  /// These throw if some of the bytes that were read in place were not there. The first is quick,
  /// and misses only a cut within a page.
  void check() const {
    if (map_ && !map_->is_intact()) throw_recording_shrank();
  }
  void check_at_end() const {
    check();
    if (map_ && map_->has_shrunk()) throw_recording_shrank();
  }

 private:
  [[nodiscard]] Bytes in_place(Position position, size_t size) const {
    return {map_->at(part_of(position), offset_of(position)), size};
  }

  const Recording& recording_;
  std::unique_ptr<FileMap> map_;
};

}  // namespace reperf
