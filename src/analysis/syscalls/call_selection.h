#pragma once

#include <string>
#include <vector>
#include "format/syscalls/syscall_catalog.h"

namespace reperf {

/// The system calls that the user wants.
class CallSelection {
 public:
  /// Each list has names and patterns between commas. "!" before the first word leaves out the
  /// whole list, and before another word that one. Throws if a word matches no call.
  CallSelection(const SyscallCatalog& catalog, const std::vector<std::string>& lists);

  [[nodiscard]] bool has(const Syscall& call) const { return wanted_[call.index] != 0; }
  void add(const Syscall& call) { wanted_[call.index] = 1; }
  void clear() { wanted_.assign(wanted_.size(), 0); }

  /// A tracepoint filter that lets through at least these calls of raw_syscalls, in every ABI;
  /// empty if that is all of them.
  [[nodiscard]] std::string kernel_filter() const;

 private:
  void mark(std::string_view pattern, bool wanted);

  const SyscallCatalog* catalog_;
  std::vector<u8> wanted_;
};

}  // namespace reperf
