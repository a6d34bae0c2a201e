#include "unwind/machine_registers.h"

#include "base/text.h"

namespace reperf {
namespace {

constexpr u8 kPc = MachineRegisters::kAddress;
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

constexpr MachineRegisters kX86Registers{kX86Sampled, 16, 7, 6, 16, true, 0, 0, ~u64{0}, {}};
constexpr MachineRegisters kArm64Registers{
    kArm64Sampled, 32, 31, 29, 30, false, 0, 0, (u64{1} << 48) - 1, kArm64SignalReturns};
constexpr MachineRegisters kS390Registers{kS390Sampled, 16,  15,  15,      14,
                                          false,        112, 160, ~u64{0}, kS390SignalReturns};

}  // namespace

const MachineRegisters* machine_registers(std::string_view architecture) {
  if (architecture == "x86_64") return &kX86Registers;
  if (is_one_of(architecture, "aarch64 arm64")) return &kArm64Registers;
  return architecture == "s390x" ? &kS390Registers : nullptr;
}

}  // namespace reperf
