#pragma once

#include <memory>
#include <optional>
#include <vector>
#include "symbols/binary.h"
#include "symbols/tables/elf/load_segments.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

/// A binary's variables, by link-time address. Its own symbol table goes by offsets in the file, so
/// it cannot hold those in .bss.
class DataSymbols {
 public:
  DataSymbols() = default;
  /// It is empty if the binary is not at hand.
  explicit DataSymbols(const Binary& binary);

  /// What the loader added to link-time addresses, given one executable mapping of the binary.
  [[nodiscard]] std::optional<u64> load_bias(Address start, u64 length, FileOffset offset) const;
  /// Whether an address lies in the loaded image, which ends with .bss.
  [[nodiscard]] bool holds(ElfAddress address) const;
  /// Null if there are none.
  [[nodiscard]] const SymbolTable* table() const { return table_.get(); }

 private:
  std::vector<LoadSegment> segments_;
  std::shared_ptr<const SymbolTable> table_;
};

}  // namespace reperf
