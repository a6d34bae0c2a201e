#pragma once

#include <string>
#include "symbols/tables/frames/unwind_table.h"
#include "unwind/instruction.h"
#include "unwind/machine_registers.h"

namespace reperf {

/// A binary's instructions, read a block at a time.
class MachineCode {
 public:
  /// The calls that could end at some offset. x86 can be read backwards in more than one way.
  struct CallsBefore {
    std::optional<FileOffset> direct_target;
    bool indirect = false;
  };

  MachineCode(const UnwindTable& table, const MachineRegisters& machine)
      : table_(table), machine_(machine) {}

  [[nodiscard]] const MachineRegisters& machine() const { return machine_; }

  /// At least an instruction's worth, or else none. They last until the next call.
  Bytes bytes_at(FileOffset offset);
  /// Nothing, too, on a machine whose instructions we do not decode.
  std::optional<Instruction> at(FileOffset offset);
  CallsBefore calls_before(FileOffset offset);
  /// Whether padding, a call, or an instruction that does not go on ends here, as one of them does
  /// before every function.
  bool may_start_function(FileOffset offset);
  /// Whether the call that ends here closely follows a move to another stack.
  bool follows_stack_switch(FileOffset offset);

 private:
  std::optional<Instruction> ending_at(FileOffset end, size_t size);

  const UnwindTable& table_;
  const MachineRegisters& machine_;
  std::string block_;
  FileOffset block_start_{};
};

inline FileOffset displaced(FileOffset offset, i64 distance) {
  return FileOffset{raw(offset) + static_cast<u64>(distance)};
}

}  // namespace reperf
