#pragma once

#include <string_view>
#include <vector>
#include "base/strings/text_buffer.h"
#include "format/syscalls/syscall_names.h"

namespace reperf {

/// The names for the values of one kind of argument, without their common prefix, as in perf.
class ConstantSet {
 public:
  /// Throws std::logic_error if there is no set of that name.
  ConstantSet(std::string_view name, SyscallAbi abi);

  /// Writes "READ|WRITE", with a number for what has no name.
  void write(TextBuffer& out, u32 value) const;
  [[nodiscard]] bool names_zero() const { return names_zero_; }

 private:
  /// It applies to a value whose bits under `mask` are `bits`.
  struct Constant {
    std::string_view name;
    u32 bits;
    u32 mask;
  };

  std::vector<Constant> constants_;
  bool has_flags_ = false;
  bool names_zero_ = false;
};

}  // namespace reperf
