#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/kernel_module.h"

namespace reperf {

/// The files that --guestkallsyms, --guestmodules, --guestvmlinux and --guestmount name.
struct GuestOptions {
  /// These three serve every guest that has no directory of its own.
  std::optional<std::string> kallsyms;
  std::optional<std::string> modules;
  std::optional<std::string> vmlinux;
  /// Holds guests' roots, each named by the process id of its monitor.
  std::optional<std::string> mount;
};

/// Stands for every guest that has no description of its own.
constexpr Pid kDefaultGuest{0};

/// The files that describe one guest's kernel.
struct GuestFiles {
  Pid pid = kDefaultGuest;
  std::optional<std::string> kallsyms;
  std::optional<std::string> vmlinux;
  std::vector<KernelModule> modules;
  BuildId build_id;
};

/// The default guest, then those under the mount. Throws if the options name an unusable file.
std::vector<GuestFiles> find_guest_files(const GuestOptions& options);

/// "[guest.kernel.kallsyms]", or "[guest.kernel.kallsyms.PID]".
std::string guest_kernel_name(Pid guest);

}  // namespace reperf
