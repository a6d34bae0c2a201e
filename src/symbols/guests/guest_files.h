#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/kernel_module.h"
#include "format/records/guests/guest_identity.h"

namespace reperf {

/// The value of an option such as --guestkallsyms: FILE or VM=FILE.
struct GuestFile {
  /// A VM's name or its monitor's pid. Empty if the file is for every VM that it fits.
  std::string vm;
  std::string path;
  /// For a position-independent program: where it was loaded, from FILE@ADDRESS.
  std::optional<Address> base;

  /// A path that exists is taken whole, whatever it holds.
  static GuestFile parse(std::string_view text);
  static GuestFile parse_with_base(std::string_view text);

  [[nodiscard]] bool is_for(const VmIdentity& identity) const;
};

/// The files that describe guests, in the order in which the user named them.
struct GuestOptions {
  std::vector<GuestFile> kallsyms;
  std::vector<GuestFile> modules;
  std::vector<GuestFile> vmlinux;
  std::vector<GuestFile> ram;
  std::vector<GuestFile> programs;
  /// Holds guests' roots, each named by the process id of its monitor.
  std::optional<std::string> mount;

  /// All but the mount.
  [[nodiscard]] std::vector<GuestFile> files() const;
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

/// What a recorder describes: the default guest, then those under the mount. These three throw if a
/// file is unusable.
std::vector<GuestFiles> find_guest_files(const GuestOptions& options);
std::vector<GuestFiles> find_mounted_guests(const std::string& mount);
std::vector<KernelModule> read_named_modules(const std::string& path);

/// "[guest.kernel.kallsyms]", or "[guest.kernel.kallsyms.PID]".
std::string guest_kernel_name(Pid guest);

}  // namespace reperf
