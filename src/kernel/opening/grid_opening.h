#pragma once

#include <map>

#include "format/counts.h"
#include "kernel/opening/event_grid.h"
#include "kernel/opening/fallback_policy.h"

namespace reperf {

struct OpenOptions {
  Purpose purpose = Purpose::counting;
  /// Threads that this user may not observe are skipped.
  bool threads_optional = false;
  EventOpener opener = open_kernel_event;
  /// The version to assume; by default, the running kernel's.
  std::optional<KernelVersion> kernel;
  /// Optional callback, which gets a line of explanation for each fallback.
  Notify explain;
  /// Optional callback for what makes the results incomplete.
  Notify warn;
};

/// Opens every wanted cell that is not open yet, disabled and with its filter, applying the
/// fallback policy. It throws if that gives up; the grid's destructor then closes everything.
DroppedEvents open_grid(EventGrid& grid, const OpenOptions& options);

/// Opens only the cells of the thread that was added last, in microseconds however large the grid
/// is. There is no fallback: if it returns false, drop that thread.
bool open_last_thread(EventGrid& grid, const OpenOptions& options);

}  // namespace reperf
