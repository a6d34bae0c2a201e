#include "unwind/machine_registers.h"

#include "base/word_table.h"

namespace reperf {
namespace {

constexpr u8 kPc = MachineRegisters::kProgramCounter;
constexpr u8 kNoUse = MachineRegisters::kUnused;

constexpr auto kX86Sampled =
    std::to_array<u8>({0,      3,      2,      1,      4, 5, 6,  7,  kPc, kNoUse, kNoUse, kNoUse,
                       kNoUse, kNoUse, kNoUse, kNoUse, 8, 9, 10, 11, 12,  13,     14,     15});
constexpr auto kArm64Sampled =
    std::to_array<u8>({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, kPc});
/// Leaf functions save general registers in floating-point ones, which DWARF numbers out of order.
constexpr auto kS390Sampled =
    std::to_array<u8>({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,     16,
                       20, 17, 21, 18, 22, 19, 23, 24, 28, 25, 29, 26, 30, 27, 31, kNoUse, kPc});

constexpr auto kArm64SignalReturns =
    std::to_array<SignalReturn>({{"__kernel_rt_sigreturn", 312, 568}});
constexpr auto kS390SignalReturns = std::to_array<SignalReturn>(
    {{"__kernel_rt_sigreturn", 352, 344}, {"__kernel_sigreturn", 192, 184}});

constexpr MachineRegisters kX86Registers{.sampled = kX86Sampled,
                                         .general_count = 16,
                                         .stack_pointer = 7,
                                         .frame_pointer = 6,
                                         .return_address = 16,
                                         .calls_push = true};
constexpr MachineRegisters kArm64Registers{.sampled = kArm64Sampled,
                                           .general_count = 32,
                                           .stack_pointer = 31,
                                           .frame_pointer = 29,
                                           .return_address = 30,
                                           .address_mask = (u64{1} << 48) - 1,
                                           .signal_returns = kArm64SignalReturns};
constexpr MachineRegisters kS390Registers{.sampled = kS390Sampled,
                                          .general_count = 16,
                                          .stack_pointer = 15,
                                          .frame_pointer = 15,
                                          .return_address = 14,
                                          .back_chain_return = 112,
                                          .cfa_bias = 160,
                                          .signal_returns = kS390SignalReturns};

constexpr auto kArchitectures =
    word_table<const MachineRegisters*>("architecture", {{"x86_64", &kX86Registers},
                                                         {"aarch64", &kArm64Registers},
                                                         {"arm64", &kArm64Registers},
                                                         {"s390x", &kS390Registers}});

}  // namespace

const MachineRegisters* machine_registers(std::string_view architecture) {
  return kArchitectures.find(architecture).value_or(nullptr);
}

}  // namespace reperf
