#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// Makes a file for each VM, to be kept with the recording. Readers get it from
/// `GuestTable::kept_file`. All makers share one thread, which does nothing else.
struct GuestFileMaker {
  /// A word such as "kallsyms".
  std::string kind;
  /// Called when a monitor is found. If it returns nothing or throws, as it may while the guest
  /// boots, it is called again at growing intervals. If no call has succeeded by the end, the user
  /// is told of the last Error.
  std::function<std::optional<std::string>(Pid monitor)> make;
  /// The file can change, so `make` is called again after a success too.
  bool refreshes = false;
  /// If set, files are made for the processes that this returns, and not for all monitors. It is
  /// called several times a second, and must not throw.
  std::function<std::vector<Pid>()> find_monitors;
};

}  // namespace reperf
