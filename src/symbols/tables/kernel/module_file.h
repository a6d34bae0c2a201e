#pragma once

#include <map>
#include <optional>
#include "symbols/tables/dwarf/source_map.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

/// A kernel module's .ko file. One thread at a time may use it.
///
/// It is a relocatable object, in which every section starts at 0. The kernel's loader puts the
/// code sections one after another at the module's start, so we do the same. A "place" is an offset
/// from that start. Data and init code get none, since Linux 6.4 and later allocate them apart.
class ModuleFile {
 public:
  /// It may be compressed. Nothing if it is no relocatable object.
  static std::optional<ModuleFile> open(UniqueFd fd);

  [[nodiscard]] const ElfFile& elf() const { return elf_; }
  [[nodiscard]] ElfFile take_elf() && { return std::move(elf_); }
  /// The release of the kernel that it was built for; empty if it does not say.
  [[nodiscard]] const std::string& release() const { return release_; }

  /// By place. There are none where the layout is settled only at load time.
  [[nodiscard]] std::shared_ptr<const SymbolTable> symbols() const;
  /// By place. Null if it has no DWARF, or we do not know its machine's relocations.
  [[nodiscard]] std::shared_ptr<const SourceMap> source_map() const;
  /// Where the code at a place lies in the file; nothing if the file lacks it.
  [[nodiscard]] std::optional<FileOffset> offset_of(u64 place) const;
  /// The places that the loader fills in, and the symbol or section that each refers to.
  [[nodiscard]] std::map<u64, std::string> references() const;

 private:
  explicit ModuleFile(ElfFile elf);

  /// Calls `visit(section, relocation, symbol)` for those in the sections that `wanted` accepts.
  template <class Wanted, class Visit>
  void for_each_relocation(Wanted wanted, Visit visit) const;
  [[nodiscard]] std::optional<u64> start_of(size_t section) const {
    return section < starts_.size() ? starts_[section] : std::nullopt;
  }

  ElfFile elf_;
  std::string release_;
  /// By section number.
  std::vector<std::optional<u64>> starts_;
};

}  // namespace reperf
