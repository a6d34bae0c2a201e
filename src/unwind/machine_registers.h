#pragma once

#include <array>
#include <span>
#include <string_view>
#include "unwind/instruction.h"

namespace reperf {

/// Where the kernel saves the interrupted registers when it calls a signal handler.
struct SignalFrame {
  /// The ways to write the system call that ends the handler (sigreturn or rt_sigreturn).
  std::span<const std::string_view> trampolines;
  /// From the stack pointer, once the handler has returned.
  i32 registers_at;
  /// The DWARF number of each word there.
  std::span<const u8> registers;
  i32 address_at;
};

/// In a sample's mask of registers.
constexpr u64 kArm64LinkRegisterBit = u64{1} << 30;
/// Above these bits of a return address may lie a pointer authentication code.
constexpr u64 kArm64AddressMask = (u64{1} << 48) - 1;

/// What unwinding must know of an architecture. Registers have their DWARF numbers.
struct MachineRegisters {
  /// Our own number for the program counter, just above those that rules use.
  static constexpr u8 kProgramCounter = 32;
  static constexpr u8 kUnused = 0xff;

  /// The DWARF number for each bit of a sample's register mask, or kUnused.
  std::span<const u8> sampled;
  u8 word_size = 8;
  u8 stack_pointer;
  u8 frame_pointer;
  u8 return_address;
  /// Calls push their return address, where other machines put it in a register.
  bool calls_push = false;
  /// For machines that link frames by a back chain (s390): the offset of the return address in the
  /// caller's frame. 0 for machines with frame pointers.
  u32 back_chain_return = 0;
  /// How far the CFA lies above the stack pointer at the call.
  u32 cfa_bias = 0;
  /// Clears arm64's pointer authentication code from a return address.
  u64 address_mask = ~u64{0};
  std::span<const SignalFrame> signal_frames;
  /// Null if we do not decode the machine's instructions.
  std::optional<Instruction> (*decode)(Bytes) = nullptr;
};

/// For tasks of the given PERF_SAMPLE_REGS_ABI_*. Null for those that we cannot unwind.
const MachineRegisters* machine_registers(std::string_view architecture, u64 abi);

}  // namespace reperf
