#pragma once

#include "base/once.h"
#include "history/address_space.h"
#include "symbols/binary.h"

namespace reperf {

/// Which function of a jitdump was where, and when. Any thread may use it.
class JitCode {
 public:
  /// `monotonic` says that the recording's times are on the clock that JITs use.
  JitCode(const Binary& dump, bool monotonic) : dump_(dump), monotonic_(monotonic) {}

  /// The region's offsets are places in the dump's symbols. Null if there is none.
  [[nodiscard]] const Region* find(Address address, Timestamp time) const;

  [[nodiscard]] const Binary& dump() const { return dump_; }

  /// Whether lookups had to ignore time, because the dump's clock is not the recording's.
  [[nodiscard]] bool is_guessing() const { return guessing_; }

 private:
  void build() const;

  const Binary& dump_;
  bool monotonic_;
  mutable Once building_;
  mutable bool guessing_ = false;
  mutable RegionStore store_;
  mutable AddressSpace space_;
};

}  // namespace reperf
