#pragma once

#include <map>

#include "base/threads/once.h"
#include "symbols/guests/guest_files.h"
#include "symbols/guests/guest_program.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// A kernel's symbols, which may or may not be those of a given guest.
struct GuestKernel {
  KernelSymbols symbols;
  /// Where they are from, for messages.
  std::string source;
  /// In hexadecimal; empty if it is unknown.
  std::string build_id;
  /// The path of the vmlinux; empty for a list.
  std::string image;
  /// The user did not say which VM it is for.
  bool is_for_any_vm = false;
};

struct GuestModules {
  std::vector<KernelModule> modules;
  std::string source;
  bool is_for_any_vm = false;
};

/// What the options offer for one VM, the latest first. Of each kind of kernel file, a VM that has
/// its own is offered no others.
struct GuestOffers {
  std::vector<const GuestKernel*> lists;
  std::vector<const GuestKernel*> images;
  std::vector<const GuestModules*> modules;
  std::vector<const GuestProgram*> programs;
  bool is_mounted = false;
  /// Why its files under the mount are unusable.
  std::string problem;
};

/// The kernels that a recording keeps for a guest, from the result of `pack_kernels`.
std::vector<GuestKernel> read_kept_kernels(Bytes packed);

/// Reads the files that the user named for guests. Any thread may use it.
class GuestLocator {
 public:
  /// Throws if the options name a file that is unusable.
  explicit GuestLocator(const GuestOptions& options);

  /// The results live as long as the locator.
  [[nodiscard]] GuestOffers offers_for(const VmIdentity& vm) const;
  /// Whether a program for any VM at all lies there.
  [[nodiscard]] bool has_program_at(Address address) const;

 private:
  template <class Contents>
  using Named = std::vector<std::pair<GuestFile, Contents>>;

  /// Read on first use: a host may have hundreds of guests, of which few have samples.
  struct Mounted {
    GuestFiles files;
    GuestModules modules;
    mutable Once reading;
    mutable GuestKernel kernel;
    mutable std::string problem;
  };

  static void offer_mounted(const Mounted& mounted, GuestOffers& offers);

  Named<GuestKernel> lists_;
  Named<GuestKernel> images_;
  Named<GuestModules> modules_;
  Named<GuestProgram> programs_;
  std::map<Pid, Mounted> mounted_;
};

}  // namespace reperf
