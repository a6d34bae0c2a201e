#include "format/syscalls/syscall_catalog.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <algorithm>
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "format/syscalls/syscall_signatures.h"

namespace reperf {
namespace {

/// Above this lie only the calls of x32, and the few private ones of arm.
constexpr i32 kLowNumbers = 1024;

constexpr auto kValueKinds = word_table<ValueKind>("kind", {{"", ValueKind::hex},
                                                            {"x", ValueKind::hex},
                                                            {"i", ValueKind::int32},
                                                            {"u", ValueKind::uint32},
                                                            {"l", ValueKind::offset},
                                                            {"z", ValueKind::size},
                                                            {"f", ValueKind::descriptor},
                                                            {"d", ValueKind::directory},
                                                            {"p", ValueKind::path},
                                                            {"r", ValueKind::ready_count}});

constexpr auto kSyscallRoles =
    word_table<SyscallRole>("call", {{"exit", SyscallRole::exit},
                                     {"exit_group", SyscallRole::exit},
                                     {"execve", SyscallRole::exec},
                                     {"execveat", SyscallRole::exec},
                                     {"clone", SyscallRole::clone},
                                     {"clone3", SyscallRole::clone},
                                     {"fork", SyscallRole::clone},
                                     {"vfork", SyscallRole::clone},
                                     {"rt_sigreturn", SyscallRole::sigreturn},
                                     {"sigreturn", SyscallRole::sigreturn},
                                     {"open", SyscallRole::open},
                                     {"openat", SyscallRole::open},
                                     {"openat2", SyscallRole::open},
                                     {"creat", SyscallRole::open},
                                     {"close", SyscallRole::close},
                                     {"close_range", SyscallRole::close_range},
                                     {"dup", SyscallRole::dup},
                                     {"dup2", SyscallRole::dup2},
                                     {"dup3", SyscallRole::dup2},
                                     {"fcntl", SyscallRole::fcntl},
                                     {"fcntl64", SyscallRole::fcntl},
                                     {"ioctl", SyscallRole::ioctl},
                                     {"unshare", SyscallRole::unshare},
                                     {"io_uring_setup", SyscallRole::io_uring},
                                     {"io_uring_enter", SyscallRole::io_uring},
                                     {"futex", SyscallRole::futex},
                                     {"futex_time64", SyscallRole::futex},
                                     {"mmap", SyscallRole::mmap},
                                     {"mmap2", SyscallRole::mmap},
                                     {"socket", SyscallRole::socket},
                                     {"socketpair", SyscallRole::socket},
                                     {"setsockopt", SyscallRole::socket_option},
                                     {"getsockopt", SyscallRole::socket_option}});

/// The names under which a call's signature may stand, best first.
std::array<std::string, 3> signature_keys(std::string_view name, SyscallAbi abi) {
  // Such as getuid32 and futex_time64, which differ only in the size of ids and times.
  for (const std::string_view suffix : {"32", "_time64"}) strip_end(name, suffix);
  const std::string plain(name);
  return {plain + '@' + std::string(abi_name(abi)),
          has_32_bit_registers(abi) ? plain + "@32" : plain, plain};
}

/// Each operation looks at only some of the last four arguments. The rest hold whatever was there.
bool futex_uses(u32 operation, size_t index) {
  constexpr auto kUsed = std::to_array<std::string_view>(
      {"23", "2", "2", "234", "2345", "2345", "3", "", "", "235", "25", "234", "2345", "3"});
  operation &= 0x7f;
  return index < 2 || operation >= kUsed.size() ||
         kUsed[operation].find(static_cast<char>('0' + index)) != std::string_view::npos;
}

}  // namespace

SyscallCatalog::SyscallCatalog(std::string_view arch) : abis_(arch) {
  for (const std::string_view set : {"cloexec", "ip_protocol", "socket_option", "tcp_option"})
    constants_.try_emplace(set, set, abis_.native);
  for (std::string_view line : split(kSyscallSignatures, "\n")) {
    const std::string_view names = take_word(line);
    const Signature signature = parse_signature(line);
    for (const std::string_view name : split(names, ",")) signatures_.emplace(name, signature);
  }
  const Signature& unknown = signatures_[""] = parse_signature("arg0 arg1 arg2 arg3 arg4 arg5");
  calls_.push_back({.parameters = unknown.parameters, .result = unknown.result});
  low_numbers_.fill(std::vector<u16>(kLowNumbers));

  for (const SyscallAbi abi : abis_.all()) {
    for (const auto& [number, name] : syscall_names(abi)) {
      const Signature* signature = &unknown;
      for (const std::string& key : signature_keys(name, abi)) {
        const auto found = signatures_.find(key);
        if (found != signatures_.end() && signature == &unknown) signature = &found->second;
      }
      const auto index = static_cast<u16>(calls_.size());
      calls_.push_back({name, number, abi, kSyscallRoles.find(name).value_or(SyscallRole::plain),
                        index, signature->parameters, signature->result});
      if (number < kLowNumbers && abi == abis_.native) low_numbers_[0][number] = index;
      if (number < kLowNumbers && abi == abis_.compat) low_numbers_[1][number] = index;
    }
  }
}

SyscallCatalog::Signature SyscallCatalog::parse_signature(std::string_view text) {
  Signature signature;
  for (std::string_view word : split(text, " ")) {
    const bool is_result = word.starts_with('=');
    SyscallValue value{take_until(word, is_result ? '=' : ':')};
    value.kind = kValueKinds.find(word).value_or(ValueKind::constant);
    if (value.kind == ValueKind::constant)
      value.constants = &constants_.try_emplace(word, word, abis_.native).first->second;
    (is_result ? signature.result : signature.parameters.emplace_back()) = value;
  }
  return signature;
}

const Syscall& SyscallCatalog::search(i32 number, bool in_32_bit_task) const {
  if (number < 0) return calls_[0];
  // The calls are in this order.
  const auto place = std::pair(abis_.of(number, in_32_bit_task), number);
  const auto place_of = [](const Syscall& call) { return std::pair(call.abi, call.number); };
  const auto found = std::ranges::lower_bound(calls_, place, {}, place_of);
  return found != calls_.end() && place_of(*found) == place ? *found : calls_[0];
}

SyscallValue SyscallCatalog::constant(std::string_view name, std::string_view set) const {
  return {name, ValueKind::constant, &constants_.at(set)};
}

const ConstantSet* SyscallCatalog::result_constants(const Syscall& call,
                                                    const SyscallArguments& arguments) const {
  const auto command = static_cast<u32>(arguments[1]);
  if (call.role != SyscallRole::fcntl || (command != F_GETFL && command != F_GETFD)) return nullptr;
  return &constants_.at(command == F_GETFL ? "open" : "cloexec");
}

SyscallValue SyscallCatalog::refine_fcntl(u32 command) const {
  switch (command) {
    case F_GETFD:
    case F_GETFL:
    case F_GETOWN:
    case F_GETSIG:
    case F_GETLEASE:
    case F_GETPIPE_SZ:
    case F_GET_SEALS: return {.kind = ValueKind::unused};
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_SETOWN:
    case F_SETPIPE_SZ: return {"arg", ValueKind::int32};
    case F_SETFD: return constant("arg", "cloexec");
    case F_SETFL: return constant("arg", "open");
    case F_SETSIG: return constant("arg", "signal");
    default: return {"arg"};
  }
}

SyscallValue SyscallCatalog::refine(const Syscall& call, size_t index,
                                    const SyscallArguments& arguments) const {
  constexpr u32 kCreatesFile = 0x40 | 0x400000;  // O_CREAT or O_TMPFILE
  constexpr SyscallValue kUnused{.kind = ValueKind::unused};
  const SyscallValue& declared = call.parameters[index];
  const auto first = static_cast<u32>(arguments[0]);
  const auto second = static_cast<u32>(arguments[1]);
  if (index < 2) return declared;
  switch (call.role) {
    case SyscallRole::open:
      return declared.name == "mode" && (arguments[index - 1] & kCreatesFile) == 0 ? kUnused
                                                                                   : declared;
    case SyscallRole::fcntl: return refine_fcntl(second);
    case SyscallRole::futex: return futex_uses(second, index) ? declared : kUnused;
    case SyscallRole::mmap:
      return index >= 4 && (arguments[3] & MAP_ANONYMOUS) != 0 ? kUnused : declared;
    case SyscallRole::socket:
      return index == 2 && (first == AF_INET || first == AF_INET6)
                 ? constant(declared.name, "ip_protocol")
                 : declared;
    case SyscallRole::socket_option:
      if (index != 2 || (second != SOL_SOCKET && second != IPPROTO_TCP)) return declared;
      return constant(declared.name, second == SOL_SOCKET ? "socket_option" : "tcp_option");
    default: return declared;
  }
}

}  // namespace reperf
