#pragma once

#include <span>
#include <string>
#include <vector>
#include "analysis/syscalls/call_threads.h"
#include "analysis/syscalls/descriptors.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// What only the ordered stage knows of a call's arguments.
struct KnownPaths {
  std::span<const CallPath> of_arguments;
  /// By argument; null where it is not known, or is no descriptor.
  std::array<const CallPath*, kSyscallArguments> of_descriptors{};
};

/// Writes the parts of a line of `perf trace`. Any thread may use it.
class CallText {
 public:
  explicit CallText(const SyscallCatalog& catalog);

  static void write_name(TextBuffer& out, const Syscall& call, i32 number);
  /// "read(fd: 3, buf: 0x7ffc1000, count: 832)". As in perf, most arguments that are 0 are left
  /// out.
  void write_call(TextBuffer& out, const Syscall& call, i32 number,
                  const SyscallArguments& arguments, const KnownPaths& paths = {}) const;
  /// "832", or "-1 ENOENT (No such file or directory)".
  void write_result(TextBuffer& out, const Syscall& call, CallResult result) const;

 private:
  const SyscallCatalog& catalog_;
  /// By errno.
  std::vector<std::string> failures_;
};

/// As printf's "%*.3f" of the milliseconds.
inline void write_millis(TextBuffer& out, u64 nanos, size_t width) {
  const u64 micros = nanos / 1000 + (nanos % 1000 >= 500 ? 1 : 0);
  const auto digit = [&](u64 unit) { return static_cast<char>('0' + micros % 1000 / unit % 10); };
  const std::array<char, 4> fraction{'.', digit(100), digit(10), digit(1)};
  out.decimal(micros / 1000, width - fraction.size());
  out.put({fraction.data(), fraction.size()});
}

/// The text between quotes, in a form that can neither steer a terminal nor end them early.
void write_quoted(TextBuffer& out, std::string_view text, char open = '"', char close = '"');

}  // namespace reperf
