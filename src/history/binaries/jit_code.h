#pragma once

#include <memory>
#include <vector>

#include "base/threads/once.h"
#include "history/address_space.h"
#include "symbols/binary.h"

namespace reperf {

/// A position in the tables of a jitdump or a perf-PID.map.
struct JitPlace {
  /// Null for none.
  const Binary* binary = nullptr;
  u64 offset = 0;
};

/// Which function of one process's JIT was where, and when. Any number of threads may use the const
/// members while none uses the others.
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

  void set_map(const Binary& map) { map_ = &map; }
  /// From `moment` on, the process runs a copy of `parent`'s code; with none, only its own.
  void set_parent(Pid parent, RecordTime moment) { parents_.set(moment, {parent, moment}); }

  struct Fork {
    Pid parent = Pid::none;
    RecordTime moment;
  };
  [[nodiscard]] Fork fork_before(RecordTime moment) const;

  /// Looks in the dump, and in the parts of the map.
  [[nodiscard]] JitPlace find_placed(Address address, Timestamp time) const;
  /// Looks in the rest of the map.
  [[nodiscard]] JitPlace find_listed(Address address) const;
  /// Whether an address has been looked up, and the process has announced nothing at all.
  [[nodiscard]] bool lacks_names() const;

  /// Null unless there is reason to look for one.
  [[nodiscard]] const Binary* map() const { return map_; }
  /// Null if the process announced none.
  [[nodiscard]] const Binary* dump() const { return dump_; }
  /// Whether lookups had to ignore time, because the dump's clock is not the recording's.
  [[nodiscard]] bool is_guessing() const { return guessing_; }

 private:
  void place_dump(const Binary& dump) const;
  void place_lines(const Binary& whole, const Binary& part);

  const Binary* dump_ = nullptr;
  const Binary* map_ = nullptr;
  History<Fork> parents_;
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
