#include "output/syscalls/call_text.h"

#include <fcntl.h>
#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// Above this lie only the kernel's own errors.
constexpr i32 kCommonErrnos = 135;

std::string failure_text(i32 error) {
  return formatted("{} {} ({})", is_restart_error(error) ? "?" : "-1", errno_name(error),
                   errno_meaning(error));
}

void write_address(TextBuffer& out, u64 value) {
  out.put("0x");
  out.hex(value);
}

void write_path(TextBuffer& out, const CallPath& path, char open, char close) {
  write_quoted(out, path.text, open, close);
  if (path.is_cut && !path.text.ends_with("...")) out.put("...");
}

bool is_left_out(const SyscallValue& parameter, u64 value) {
  using enum ValueKind;
  switch (parameter.kind) {
    case unused: return true;
    case descriptor:
    case directory: return false;
    case constant: return static_cast<u32>(value) == 0 && !parameter.constants->names_zero();
    case int32:
    case uint32: return static_cast<u32>(value) == 0;
    default: return value == 0;
  }
}

void write_argument(TextBuffer& out, const SyscallValue& parameter, u64 value, bool has_32_bits) {
  using enum ValueKind;
  const auto as_int = static_cast<i32>(value);
  switch (parameter.kind) {
    case directory: return as_int == AT_FDCWD ? out.put("CWD") : out.decimal(as_int);
    case descriptor:
    case int32: return out.decimal(as_int);
    case uint32: return out.decimal(static_cast<u32>(value));
    case offset: return out.decimal(has_32_bits ? as_int : static_cast<i64>(value));
    case size: return out.decimal(value);
    case constant: return parameter.constants->write(out, static_cast<u32>(value));
    default: return write_address(out, value);
  }
}

}  // namespace

void write_quoted(TextBuffer& out, std::string_view text, char open, char close) {
  const std::array<char, 2> special{close, '\\'};
  out.put(open);
  while (true) {
    const size_t end = text.find_first_of({special.data(), special.size()});
    out.put_printable(text.substr(0, end));
    if (end == std::string_view::npos) break;
    out.put('\\');
    out.put(text[end]);
    text.remove_prefix(end + 1);
  }
  out.put(close);
}

CallText::CallText(const SyscallCatalog& catalog) : catalog_(catalog) {
  for (i32 error = 0; error < kCommonErrnos; ++error) failures_.push_back(failure_text(error));
}

void CallText::write_name(TextBuffer& out, const Syscall& call, i32 number) {
  call.name.empty() ? out.put(unknown_syscall_name(number)) : out.put(call.name);
}

void CallText::write_call(TextBuffer& out, const Syscall& call, i32 number,
                          const SyscallArguments& arguments, const KnownPaths& paths) const {
  write_name(out, call, number);
  out.put('(');
  const size_t start = out.size();
  const bool has_32_bits = has_32_bit_registers(call.abi);
  for (size_t index = 0; index < call.parameters.size(); ++index) {
    const SyscallValue parameter = catalog_.parameter(call, index, arguments);
    const u64 value = has_32_bits ? static_cast<u32>(arguments[index]) : arguments[index];
    if (is_left_out(parameter, value)) continue;
    if (out.size() > start) out.put(", ");
    out.put(parameter.name);
    out.put(": ");
    const auto copied = std::ranges::find(paths.of_arguments, index, &CallPath::index);
    if (parameter.kind == ValueKind::path && copied != paths.of_arguments.end()) {
      write_path(out, *copied, '"', '"');
      continue;
    }
    write_argument(out, parameter, value, has_32_bits);
    if (const CallPath* path = paths.of_descriptors[index]) write_path(out, *path, '<', '>');
  }
  out.put(')');
}

void CallText::write_result(TextBuffer& out, const Syscall& call, CallResult result) const {
  if (result.error != 0)
    return result.error < kCommonErrnos ? out.put(failures_[result.error])
                                        : out.put(failure_text(result.error));
  if (call.result.kind == ValueKind::hex)
    return write_address(out, has_32_bit_registers(call.abi) ? static_cast<u32>(result.value)
                                                             : static_cast<u64>(result.value));
  out.decimal(result.value);
  if (call.result.kind == ValueKind::ready_count && result.value == 0) out.put(" (Timeout)");
}

}  // namespace reperf
