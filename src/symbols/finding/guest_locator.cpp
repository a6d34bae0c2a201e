#include "symbols/finding/guest_locator.h"

#include <mutex>
#include "base/formatted.h"

namespace reperf {
struct GuestLocator::Guest {
  Guest(GuestFiles guest_files, const SymbolDirectories& directories)
      : files(std::move(guest_files)), options{directories, files.kallsyms, files.vmlinux} {}

  /// Loaded on first use: a host may have hundreds of guests, of which few have samples.
  const KernelLocator& locator() {
    const std::scoped_lock lock(mutex);
    if (!kernel) kernel.emplace(options, origin);
    return *kernel;
  }

  GuestFiles files;
  SymbolOptions options;
  RecordingOrigin origin{"", "", {}};
  std::mutex mutex;
  std::optional<KernelLocator> kernel;
};

GuestLocator::GuestLocator(const SymbolOptions& options) {
  for (const GuestFiles& files : find_guest_files(options.guests))
    guests_[files.pid] = std::make_unique<Guest>(files, options.directories);
  guests_[kDefaultGuest]->locator();
}

GuestLocator::~GuestLocator() = default;

const GuestFiles* GuestLocator::files_of(Pid guest) const {
  const auto found = guests_.find(guest);
  return found != guests_.end() ? &found->second->files : nullptr;
}

LoadedSymbols GuestLocator::load(const BinaryIdentity& binary) const {
  Guest& guest = *guests_.at(guests_.contains(binary.guest) ? binary.guest : kDefaultGuest);
  if (!guest.files.kallsyms && !guest.files.vmlinux) {
    return {.problem =
                "Kernel addresses of guests have no names. Name their symbols with "
                "--guestkallsyms, --guestvmlinux or --guestmount."};
  }
  if (binary.kind == BinaryKind::module) return guest.locator().load_module(binary);
  if (!binary.build_id.empty() && !guest.files.build_id.empty() &&
      binary.build_id != guest.files.build_id) {
    return {.problem = formatted(
                "Kernel addresses of guest {} have no names, since it now runs another kernel than "
                "the recorded {}. Name that one's symbols with --guestkallsyms.",
                raw(binary.guest), binary.build_id.hex())};
  }
  return guest.locator().load_kernel(binary);
}

}  // namespace reperf
