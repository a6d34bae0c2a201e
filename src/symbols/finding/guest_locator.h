#pragma once

#include <map>
#include <memory>
#include "symbols/finding/kernel_locator.h"

namespace reperf {

/// Finds the symbols of guests' kernels and modules. Any thread may use it.
class GuestLocator {
 public:
  /// Throws if the options name a file that is unusable.
  explicit GuestLocator(const SymbolOptions& options);
  ~GuestLocator();

  /// Null unless the options describe that very guest.
  [[nodiscard]] const GuestFiles* files_of(Pid guest) const;
  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;

 private:
  struct Guest;
  std::map<Pid, std::unique_ptr<Guest>> guests_;
};

}  // namespace reperf
