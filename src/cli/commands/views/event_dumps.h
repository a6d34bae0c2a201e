#pragma once

#include <map>
#include <set>

#include "base/files/replacing_file.h"
#include "format/files/recording.h"

namespace reperf {

/// The files of `script --per-event-dump`: RECORDING.EVENT.dump, beside the recording. They appear
/// only at `publish`.
class EventDumps {
 public:
  /// The recording must outlive it.
  explicit EventDumps(const Recording& recording);

  void write(EventIndex event, std::string_view text, u64 samples);
  /// Also says what was written.
  void publish();

 private:
  struct Dump {
    Dump(const std::string& name, mode_t mode) : path(name), file(name, mode, Inherits::nothing) {}

    std::string path;
    ReplacingFile file;
    u64 bytes = 0;
    u64 samples = 0;
  };

  /// Catches up with the events that the recording has described so far.
  void open_new();

  const Recording& recording_;
  std::set<std::string> names_;
  std::map<EventIndex, Dump> dumps_;
};

}  // namespace reperf
