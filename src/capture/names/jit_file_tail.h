#pragma once

#include <functional>

#include <sys/stat.h>

#include "base/bytes.h"
#include "base/files/file.h"

namespace reperf {

/// Reads a file that a JIT appends to, as `tail -f` does, in whole lines or records.
class JitFileTail {
 public:
  using Sink = std::function<void(Bytes whole_items)>;

  /// Reads on in a perf-PID.map, and from its start if it was rewritten. With `to_the_end`, a last
  /// line counts even if it has no line break.
  void read_map(int fd, bool to_the_end, const Sink& sink);
  /// Passes over what a map holds so far. It passes on an empty line, so that readers do not go and
  /// look for the map themselves.
  void skip_map(int fd, const Sink& sink);
  /// Reads on in a jitdump. It passes on a header, if `with_header`, and the records that place
  /// functions, without their machine code, which is most of the file. A function's line and unwind
  /// tables go in the same call as the function.
  void read_dump(int fd, bool with_header, const Sink& sink);

  /// Whether there may be more to read in a file of that size and time.
  [[nodiscard]] bool is_behind(const struct stat& status) const;

 private:
  FileOffset next_{};
  /// The bytes before `next_`, by which a map that was rewritten is recognised.
  std::string last_read_;
  /// When the file had been written last, if it was then read to its end.
  timespec modified_{};
  /// The tables of a dump's next function.
  std::string tables_;
};

}  // namespace reperf
