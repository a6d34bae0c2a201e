#include "unwind/machine_registers.h"

#include "base/strings/word_table.h"
#include "format/records/events/event_attr.h"

namespace reperf {
namespace {

using namespace std::string_view_literals;

constexpr u8 kPc = MachineRegisters::kProgramCounter;
constexpr u8 kNoUse = MachineRegisters::kUnused;

constexpr auto kX86Sampled =
    std::to_array<u8>({0,      3,      2,      1,      4, 5, 6,  7,  kPc, kNoUse, kNoUse, kNoUse,
                       kNoUse, kNoUse, kNoUse, kNoUse, 8, 9, 10, 11, 12,  13,     14,     15});
constexpr auto kI386Sampled = std::to_array<u8>({0, 3, 1, 2, 6, 7, 5, 4, kPc});
constexpr auto kArm64Sampled =
    std::to_array<u8>({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, kPc});
/// Leaf functions save general registers in floating-point ones, which DWARF numbers out of order.
constexpr auto kS390Sampled =
    std::to_array<u8>({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,     16,
                       20, 17, 21, 18, 22, 19, 23, 24, 28, 25, 29, 26, 30, 27, 31, kNoUse, kPc});

constexpr std::array kX86RtSigreturn{
    "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv,  // mov $15,%rax; syscall
    "\xb8\x0f\0\0\0\x0f\x05"sv,          // mov $15,%eax; syscall
    "\x6a\x0f\x58\x0f\x05"sv,            // push $15; pop %rax; syscall
    "\x31\xc0\xb0\x0f\x0f\x05"sv,        // xor %eax,%eax; mov $15,%al; syscall
};
constexpr std::array kI386Sigreturn{"\x58\xb8\x77\0\0\0\xcd\x80"sv};  // pop; mov $119,%eax; int
constexpr std::array kI386RtSigreturn{"\xb8\xad\0\0\0\xcd\x80"sv};    // mov $173,%eax; int $0x80
constexpr std::array kArm64RtSigreturn{
    "\x68\x11\x80\xd2\x01\0\0\xd4"sv,  // mov x8,#139; svc #0
    "\x68\x11\x80\x52\x01\0\0\xd4"sv,  // mov w8,#139; svc #0
};
constexpr std::array kS390RtSigreturn{"\x0a\xad"sv};  // svc 173
constexpr std::array kS390Sigreturn{"\x0a\x77"sv};    // svc 119

// The order of each machine's struct sigcontext. A rule has no room for all of arm64's registers,
// and none needs x0.
constexpr auto kX86Saved =
    std::to_array<u8>({8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7});
constexpr auto kI386Saved = std::to_array<u8>({7, 6, 5, 4, 3, 2, 1, 0});
constexpr auto kArm64Saved = std::span(kArm64Sampled).subspan(1, 31);
constexpr auto kS390Saved = std::span(kS390Sampled).first(16);

constexpr auto kX86Signals = std::to_array<SignalFrame>({{kX86RtSigreturn, 40, kX86Saved, 168}});
constexpr auto kI386Signals = std::to_array<SignalFrame>(
    {{kI386Sigreturn, 20, kI386Saved, 60}, {kI386RtSigreturn, 176, kI386Saved, 216}});
constexpr auto kArm64Signals =
    std::to_array<SignalFrame>({{kArm64RtSigreturn, 320, kArm64Saved, 568}});
constexpr auto kS390Signals = std::to_array<SignalFrame>(
    {{kS390RtSigreturn, 352, kS390Saved, 344}, {kS390Sigreturn, 192, kS390Saved, 184}});

constexpr MachineRegisters kX86Registers{.sampled = kX86Sampled,
                                         .stack_pointer = 7,
                                         .frame_pointer = 6,
                                         .return_address = 16,
                                         .calls_push = true,
                                         .signal_frames = kX86Signals,
                                         .decode = decode_x86_64};
constexpr MachineRegisters kI386Registers{.sampled = kI386Sampled,
                                          .word_size = 4,
                                          .stack_pointer = 4,
                                          .frame_pointer = 5,
                                          .return_address = 8,
                                          .calls_push = true,
                                          .signal_frames = kI386Signals,
                                          .decode = decode_i386};
constexpr MachineRegisters kArm64Registers{.sampled = kArm64Sampled,
                                           .stack_pointer = 31,
                                           .frame_pointer = 29,
                                           .return_address = 30,
                                           .address_mask = kArm64AddressMask,
                                           .signal_frames = kArm64Signals,
                                           .decode = decode_arm64};
constexpr MachineRegisters kS390Registers{.sampled = kS390Sampled,
                                          .stack_pointer = 15,
                                          .frame_pointer = 15,
                                          .return_address = 14,
                                          .back_chain_return = 112,
                                          .cfa_bias = 160,
                                          .signal_frames = kS390Signals};

constexpr auto k64BitMachines =
    word_table<const MachineRegisters*>("architecture", {{"x86_64", &kX86Registers},
                                                         {"aarch64", &kArm64Registers},
                                                         {"arm64", &kArm64Registers},
                                                         {"s390x", &kS390Registers}});
constexpr auto k32BitMachines = word_table<const MachineRegisters*>(
    "architecture",
    {{"x86_64", &kI386Registers}, {"i386", &kI386Registers}, {"i686", &kI386Registers}});

}  // namespace

const MachineRegisters* machine_registers(std::string_view architecture, u64 abi) {
  return (abi == PERF_SAMPLE_REGS_ABI_32 ? k32BitMachines.find(architecture)
                                         : k64BitMachines.find(architecture))
      .value_or(nullptr);
}

}  // namespace reperf
