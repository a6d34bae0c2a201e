#pragma once

#include "capture/run/target.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

/// Events of the target that are not recorded, and whose every hit asks for a new file.
class SwitchTrigger {
 public:
  /// `command` is the held process, if the target has one.
  SwitchTrigger(EventSpecs events, const Target& target, Pid command, OpenOptions opening,
                unsigned jobs);

  void add_to(std::vector<pollfd>& watched) const { rings_.add_to(watched); }
  /// As `RingSet::note_poll_results`, but true only if an event has fired.
  bool note_poll_results(std::span<const pollfd>& results);

 private:
  EventGrid grid_;
  RingSet rings_;
};

}  // namespace reperf
