#pragma once

#include <array>
#include <span>
#include <string_view>
#include "base/types.h"

namespace reperf {

/// Code that returns from a signal handler and has no unwind rules of its own.
struct SignalReturn {
  std::string_view symbol;
  /// From the stack pointer: where the interrupted registers and address were saved.
  u32 registers_at;
  u32 address_at;
};

/// What unwinding must know of an architecture. Registers have their DWARF numbers.
struct MachineRegisters {
  /// The number that we give the instruction pointer.
  static constexpr u8 kAddress = 32;
  static constexpr u8 kUnused = 0xff;

  /// By bit of a sample's mask.
  std::span<const u8> sampled;
  u8 general_count;
  u8 stack_pointer;
  u8 frame_pointer;
  u8 return_address;
  /// Calls push their return address, where other machines put it in a register.
  bool calls_push;
  /// Frames are linked through their stack pointers, and the return address lies this far into the
  /// caller's; otherwise 0, for frame pointers.
  u32 back_chain_return;
  /// How far the CFA lies above the stack pointer at the call.
  u32 cfa_bias;
  /// Clears the signature from a return address.
  u64 address_mask;
  std::span<const SignalReturn> signal_returns;
};

/// Null for an architecture that we cannot unwind.
const MachineRegisters* machine_registers(std::string_view architecture);

}  // namespace reperf
