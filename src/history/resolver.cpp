#include "history/resolver.h"

#include <algorithm>
#include <array>

namespace reperf {
namespace {

/// The kernel's entries for interrupts and exceptions, on x86, arm64 and s390. The frame after one
/// of them is the interrupted instruction itself. On s390, a section's end may lend its name to the
/// first.
bool is_exception_entry(const Frame& frame) {
  static constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"asm_", "el1h_64_", "el1_irq", "el1_sync", "ext_int_handler", "__kprobes_text_end",
       "io_int_handler", "pgm_check_handler"});
  if (!frame.named()) return false;
  const std::string_view name = frame.table->linkage_name(frame.symbol);
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

Frame Resolver::settle_at_border(const Frame& caller, CpuMode mode, Address callee) {
  if (caller.binary->identity().kind == BinaryKind::unknown) return caller;
  Frame exact = resolve(mode, caller.address);
  name(exact);
  if (!exact.named() || exact.symbol_offset != 0) return caller;
  const bool is_planted =
      find_planted_return(*exact.table, (*exact.table)[exact.symbol].start) != SymbolIndex::none;
  return is_planted || (mode != CpuMode::user && is_exception_entry(resolve(mode, callee)))
             ? exact
             : caller;
}

}  // namespace reperf
