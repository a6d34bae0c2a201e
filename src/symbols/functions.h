#pragma once

#include "symbols/binary.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

// A binary's functions are its symbols and, for code that has none, the ranges of its unwind table.
// One SymbolIndex numbers both: those of ranges have the top bit set.

class FunctionMap;

/// Loads the unwind table. Null unless the binary is a user's ELF file that is at hand.
const FunctionMap* function_map_of(const Binary& binary);

constexpr u32 kFirstRangeIndex = u32{1} << 31;

/// A function's number, from its index in `FunctionMap::ranges`. None stays none.
inline SymbolIndex number_of_range(SymbolIndex index) {
  return SymbolIndex{raw(index) | kFirstRangeIndex};
}
inline bool is_range(SymbolIndex function) {
  return function != SymbolIndex::none && raw(function) >= kFirstRangeIndex;
}

/// A function's entry in whichever table has it.
class FunctionEntry {
 public:
  FunctionEntry(const Binary& binary, SymbolIndex function);

  [[nodiscard]] const Symbol& extent() const { return (*table_)[index_]; }
  [[nodiscard]] std::string_view name() const { return table_->name(index_); }
  [[nodiscard]] const char* linkage_name() const { return table_->linkage_name(index_); }

 private:
  const SymbolTable* table_;
  SymbolIndex index_;
};

struct PlaceInFunction {
  SymbolIndex function = SymbolIndex::none;
  /// From its start.
  u32 offset = 0;
};

/// The range that holds an offset which no symbol covers.
PlaceInFunction find_unnamed_function(const Binary& binary, FileOffset offset);

/// The symbol that starts at a place, if it is code that is returned to but never called, such as a
/// signal's trampoline.
SymbolIndex find_planted_return(const SymbolTable& table, u64 place);

/// The symbol for a return address. That is the one which holds the call, since a call that never
/// returns may be a function's last instruction.
[[gnu::always_inline]] inline SymbolIndex find_caller(const SymbolTable& table, u64 place) {
  const SymbolIndex caller = table.find(place - 1);
  if (caller != SymbolIndex::none && place - table[caller].start < table[caller].size) [[likely]] {
    return caller;
  }
  const SymbolIndex planted = find_planted_return(table, place);
  return planted != SymbolIndex::none ? planted : caller;
}

}  // namespace reperf
