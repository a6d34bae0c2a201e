#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/types.h"

namespace reperf {

/// A way of making system calls, with its own numbers for them.
enum class SyscallAbi : u8 { unknown, x86_64, i386_compat, x32, arm64, arm, s390x, s390, riscv64 };

/// Whether the ABI's arguments and results have 32 bits. Those of x32 have 64.
constexpr bool has_32_bit_registers(SyscallAbi abi) {
  return abi == SyscallAbi::i386_compat || abi == SyscallAbi::arm || abi == SyscallAbi::s390;
}

std::string_view abi_name(SyscallAbi abi);

/// The ABIs that one machine's tasks can use.
struct MachineAbis {
  /// `arch` is as uname gives it (HEADER_ARCH).
  explicit MachineAbis(std::string_view arch);

  /// The ABI of a call. x32 sets a bit in its numbers, which tells it from i386.
  [[nodiscard]] SyscallAbi of(i32 number, bool in_32_bit_task) const {
    if (native == SyscallAbi::x86_64 && number >= kX32Bit) return SyscallAbi::x32;
    return in_32_bit_task ? compat : native;
  }
  [[nodiscard]] std::vector<SyscallAbi> all() const;

  static constexpr i32 kX32Bit = 1 << 30;

  SyscallAbi native = SyscallAbi::unknown;
  /// That of 32-bit tasks.
  SyscallAbi compat = SyscallAbi::unknown;
};

struct NamedNumber {
  i32 number;
  std::string_view name;
};

/// In the order of their numbers, which are as raw_syscalls gives them.
std::vector<NamedNumber> syscall_names(SyscallAbi abi);

/// The name for a number that no table has.
std::string unknown_syscall_name(i32 number);

/// A result from -1 down to minus this is an error.
constexpr i32 kLargestErrno = 4095;

/// Such as "ENOENT", or "E999" if it has no name. All the ABIs above have the same errors.
std::string errno_name(i32 error);

/// Whether it is one of the errors by which the kernel restarts a call. No program sees those.
constexpr bool is_restart_error(i32 error) { return error >= 512 && error <= 516 && error != 515; }

/// A few words on what the error means.
std::string errno_meaning(i32 error);

}  // namespace reperf
