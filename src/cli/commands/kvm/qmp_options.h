#pragma once

#include "capture/guests/qmp_watch.h"
#include "cli/syntax/options.h"

namespace reperf {

struct CaptureOptions;

/// --qmp, for a recording or a live view. Either then has each VM's `info mtree -f` as its
/// `GuestTable::kept_file` of the kind "devices".
class QmpOptions {
 public:
  OptionTable options();
  [[nodiscard]] bool given() const { return !watch_.empty(); }

  /// Call it once the target is settled. Throws what is wrong with a socket. The capture must not
  /// outlive these options.
  void adjust(CaptureOptions& capture);
  /// The same for --counters, which opens no events.
  void start(bool awaits_command);
  QmpWatch& watch() { return watch_; }
  /// For after the capture. Throws if a socket that the command was to create has never answered.
  void conclude() const { watch_.check_all_answered(); }

 private:
  QmpWatch watch_;
};

}  // namespace reperf
