#pragma once

#include <memory>
#include <vector>

#include "base/once.h"
#include "history/address_space.h"
#include "symbols/binary.h"

namespace reperf {

/// Which function of a JIT was where, and when. Any number of threads may use the const members
/// while none uses the others.
///
/// A stream brings a JIT's files bit by bit. What comes after a file's symbols were loaded is a
/// part: a Binary of its own, so that no symbol that has been handed out ever changes.
class JitCode {
 public:
  /// `monotonic` says that the recording's times are on the clock that JITs use.
  explicit JitCode(bool monotonic) : monotonic_(monotonic) {}

  /// Only the first call counts.
  void set_dump(const Binary& dump) {
    if (dump_ == nullptr) dump_ = &dump;
  }
  /// `whole` is the jitdump or the perf-PID.map that `part` continues.
  void add_part(const Binary& whole, const Binary& part);

  /// The region's offsets are places in its binary's symbols. Null if there is none.
  [[nodiscard]] const Region* find(Address address, Timestamp time) const;
  /// Null if the process announced none.
  [[nodiscard]] const Binary* dump() const { return dump_; }
  /// Whether lookups had to ignore time, because the dump's clock is not the recording's.
  [[nodiscard]] bool is_guessing() const { return guessing_; }

 private:
  void place_dump(const Binary& dump) const;
  void place_lines(const Binary& whole, const Binary& part);

  const Binary* dump_ = nullptr;
  std::vector<std::shared_ptr<const Binary>> parts_;
  bool monotonic_;
  mutable Once building_;
  mutable bool guessing_ = false;
  mutable RegionStore store_;
  mutable AddressSpace dumped_;
  /// The functions in the parts of a map.
  AddressSpace listed_;
};

}  // namespace reperf
