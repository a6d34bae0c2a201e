#include "symbols/functions.h"

#include <algorithm>
#include <array>
#include "symbols/tables/frames/function_map.h"
#include "symbols/tables/frames/unwind_table.h"

namespace reperf {

const FunctionMap* function_map_of(const Binary& binary) {
  const BinaryIdentity& identity = binary.identity();
  if (identity.mode != CpuMode::user ||
      (identity.kind != BinaryKind::file && identity.kind != BinaryKind::vdso))
    return nullptr;
  const UnwindTable* table = binary.unwind_table();
  return table != nullptr ? &table->function_map(identity.short_name) : nullptr;
}

FunctionEntry::FunctionEntry(const Binary& binary, SymbolIndex function)
    : table_(is_range(function) ? &function_map_of(binary)->ranges()
                                : binary.symbols().table.get()),
      index_{raw(function) & ~kFirstRangeIndex} {}

PlaceInFunction find_unnamed_function(const Binary& binary, FileOffset offset) {
  const FunctionMap* map = function_map_of(binary);
  const SymbolIndex index = map != nullptr ? map->ranges().find(raw(offset)) : SymbolIndex::none;
  if (index == SymbolIndex::none) return {};
  return {number_of_range(index), static_cast<u32>(raw(offset) - map->ranges()[index].start)};
}

SymbolIndex find_planted_return(const SymbolTable& table, u64 place) {
  // _dl_start_user is no function, but a label after the dynamic linker's first call.
  static constexpr auto kPlanted = std::to_array<std::string_view>(
      {"_dl_start_user", "__restore_rt", "__restore", "__kernel_rt_sigreturn", "__kernel_sigreturn",
       "__start_context", "__startcontext", "__makecontext_ret", "return_to_handler",
       "arch_rethook_trampoline", "kretprobe_trampoline", "__kretprobe_trampoline", "ret_from_fork",
       "ret_from_fork_asm"});
  const SymbolIndex index = table.find(place);
  if (index == SymbolIndex::none || table[index].start != place) return SymbolIndex::none;
  const std::string_view name = table.linkage_name(index);
  return std::ranges::find(kPlanted, name) != kPlanted.end() ? index : SymbolIndex::none;
}

}  // namespace reperf
