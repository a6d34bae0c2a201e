#include "format/syscalls/syscall_names.h"

#include <algorithm>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

#include "format/syscalls/number_tables.inc"

/// The kernel's own errors, which tracepoints show though no UAPI header has them.
constexpr std::string_view kKernelErrnoNames =
    "512 ERESTARTSYS ERESTARTNOINTR ERESTARTNOHAND ENOIOCTLCMD ERESTART_RESTARTBLOCK 524 ENOTSUPP";

constexpr i32 kArmPrivateBase = 0xf0000;

constexpr auto kAbiNames = word_table<SyscallAbi>("ABI", {{"x86_64", SyscallAbi::x86_64},
                                                          {"i386", SyscallAbi::i386_compat},
                                                          {"x32", SyscallAbi::x32},
                                                          {"arm64", SyscallAbi::arm64},
                                                          {"arm", SyscallAbi::arm},
                                                          {"s390x", SyscallAbi::s390x},
                                                          {"s390", SyscallAbi::s390},
                                                          {"riscv64", SyscallAbi::riscv64}});

std::vector<NamedNumber> read_number_table(std::string_view table, i32 base = 0,
                                           std::vector<NamedNumber> names = {}) {
  i32 next = 0;
  while (!table.empty()) {
    const std::string_view word = take_until(table, ' ');
    if (const auto number = parse_integer<i32>(word)) {
      next = *number;
    } else {
      names.push_back({base + next++, word});
    }
  }
  return names;
}

}  // namespace

std::string_view abi_name(SyscallAbi abi) {
  return abi == SyscallAbi::unknown ? "unknown" : kAbiNames.word_for(abi);
}

MachineAbis::MachineAbis(std::string_view arch) {
  using enum SyscallAbi;
  if (arch == "x86_64") {
    native = x86_64;
    compat = i386_compat;
  } else if (arch.starts_with("aarch64") || arch == "arm64") {
    native = arm64;
    compat = arm;
  } else if (arch == "s390x") {
    native = s390x;
    compat = s390;
  } else if (arch == "riscv64") {
    native = riscv64;
  } else if (is_one_of(arch, "i386 i486 i586 i686")) {
    native = compat = i386_compat;
  } else if (arch.starts_with("arm")) {
    native = compat = arm;
  } else if (arch == "s390") {
    native = compat = s390;
  }
}

std::vector<SyscallAbi> MachineAbis::all() const {
  std::vector<SyscallAbi> abis{native};
  if (compat != native) abis.push_back(compat);
  if (native == SyscallAbi::x86_64) abis.push_back(SyscallAbi::x32);
  return abis;
}

std::vector<NamedNumber> syscall_names(SyscallAbi abi) {
  switch (abi) {
    case SyscallAbi::x86_64: return read_number_table(kX64Calls);
    case SyscallAbi::i386_compat: return read_number_table(kI386Calls);
    case SyscallAbi::x32: return read_number_table(kX32Calls, MachineAbis::kX32Bit);
    case SyscallAbi::arm64: return read_number_table(kArm64Calls);
    case SyscallAbi::arm:
      return read_number_table(kArmPrivateCalls, kArmPrivateBase, read_number_table(kArmCalls));
    case SyscallAbi::s390x: return read_number_table(kS390xCalls);
    case SyscallAbi::s390: return read_number_table(kS390Calls);
    case SyscallAbi::riscv64: return read_number_table(kRiscv64Calls);
    case SyscallAbi::unknown: break;
  }
  return {};
}

std::string unknown_syscall_name(i32 number) { return formatted("syscall_{}", number); }

std::string errno_name(i32 error) {
  static const std::vector<NamedNumber> names =
      read_number_table(kKernelErrnoNames, 0, read_number_table(kErrnoNames));
  const auto known = std::ranges::find(names, error, &NamedNumber::number);
  return known != names.end() ? std::string(known->name) : formatted("E{}", error);
}

std::string errno_meaning(i32 error) {
  switch (error) {
    case 512: return "Interrupted; restarts unless a handler lacks SA_RESTART";
    case 513: return "Interrupted; restarts";
    case 514: return "Interrupted; restarts unless a handler runs";
    case 516: return "Interrupted; goes on as restart_syscall unless a handler runs";
    default: return errno_text(error);
  }
}

}  // namespace reperf
