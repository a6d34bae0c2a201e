#pragma once

#include <array>

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <vector>
#include "format/syscalls/syscall_constants.h"
#include "format/syscalls/syscall_names.h"

namespace reperf {

constexpr size_t kSyscallArguments = 6;
using SyscallArguments = std::array<u64, kSyscallArguments>;

enum class ValueKind : u8 {
  /// An address, or anything that is not known.
  hex,
  int32,
  uint32,
  /// These two are as wide as a register.
  offset,
  size,
  descriptor,
  /// A descriptor, or AT_FDCWD.
  directory,
  /// The address of a path, or of another short text.
  path,
  constant,
  /// The call does not look at it.
  unused,
  /// Only of results: a count of ready descriptors, so 0 means that the time ran out.
  ready_count,
};

struct SyscallValue {
  std::string_view name;
  ValueKind kind = ValueKind::hex;
  /// For ValueKind::constant.
  const ConstantSet* constants = nullptr;
};

/// The calls that need more than their signature says.
enum class SyscallRole : u8 {
  plain,
  exit,
  exec,
  clone,
  sigreturn,
  open,
  close,
  close_range,
  dup,
  dup2,
  fcntl,
  ioctl,
  unshare,
  io_uring,
  futex,
  mmap,
  socket,
  socket_option,
};

struct Syscall {
  std::string_view name;
  i32 number = 0;
  SyscallAbi abi = SyscallAbi::unknown;
  SyscallRole role = SyscallRole::plain;
  /// Below `SyscallCatalog::calls().size()`.
  u32 index = 0;
  std::span<const SyscallValue> parameters;
  SyscallValue result;

  /// The position of the first parameter of that kind, or else their number.
  [[nodiscard]] size_t find(ValueKind kind) const {
    return std::ranges::find(parameters, kind, &SyscallValue::kind) - parameters.begin();
  }
  [[nodiscard]] bool takes(ValueKind kind) const { return find(kind) < parameters.size(); }
};

/// The system calls of one kind of machine, with their signatures. Any thread may use it.
class SyscallCatalog {
 public:
  explicit SyscallCatalog(std::string_view arch);
  SyscallCatalog(const SyscallCatalog&) = delete;
  SyscallCatalog& operator=(const SyscallCatalog&) = delete;

  /// The first has no name, and stands for all numbers that are not known.
  [[nodiscard]] const std::vector<Syscall>& calls() const { return calls_; }
  [[nodiscard]] const MachineAbis& abis() const { return abis_; }

  [[nodiscard]] const Syscall& find(i32 number, bool in_32_bit_task) const {
    const std::vector<u16>& indexes = low_numbers_[in_32_bit_task ? 1 : 0];
    return static_cast<u32>(number) < indexes.size() ? calls_[indexes[number]]
                                                     : search(number, in_32_bit_task);
  }

  /// A parameter of one call, where its meaning depends on another argument.
  [[nodiscard]] SyscallValue parameter(const Syscall& call, size_t index,
                                       const SyscallArguments& arguments) const {
    return call.role == SyscallRole::plain ? call.parameters[index]
                                           : refine(call, index, arguments);
  }

  /// The names for a result that depends on the arguments, or null.
  [[nodiscard]] const ConstantSet* result_constants(const Syscall& call,
                                                    const SyscallArguments& arguments) const;

 private:
  struct Signature {
    std::vector<SyscallValue> parameters;
    SyscallValue result{.kind = ValueKind::offset};
  };

  Signature parse_signature(std::string_view text);
  [[nodiscard]] const Syscall& search(i32 number, bool in_32_bit_task) const;
  [[nodiscard]] SyscallValue refine(const Syscall& call, size_t index,
                                    const SyscallArguments& arguments) const;
  [[nodiscard]] SyscallValue refine_fcntl(u32 command) const;
  [[nodiscard]] SyscallValue constant(std::string_view name, std::string_view set) const;

  MachineAbis abis_;
  std::map<std::string_view, ConstantSet> constants_;
  std::map<std::string_view, Signature, std::less<>> signatures_;
  std::vector<Syscall> calls_;
  /// Indexes of `calls_` by number: for other tasks, and for 32-bit ones.
  std::array<std::vector<u16>, 2> low_numbers_;
};

}  // namespace reperf
