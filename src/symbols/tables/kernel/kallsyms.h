#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "symbols/tables/symbol_table.h"

namespace reperf {

/// A kernel's symbols, at the addresses that they had in one boot.
struct KernelSymbols {
  std::shared_ptr<const SymbolTable> image;
  /// By module name, without brackets.
  std::map<std::string, std::shared_ptr<const SymbolTable>, std::less<>> modules;
  /// The symbols that recordings use as landmarks, such as _text, and the bounds of parts of
  /// the text.
  std::map<std::string, Address, std::less<>> landmarks;

  [[nodiscard]] bool empty() const { return !image || image->size() == 0; }

  void encode(ByteWriter& out) const;
  static KernelSymbols decode(ByteCursor& in, const std::shared_ptr<const void>& owner = nullptr);
};

struct KallsymsLine {
  Address address;
  char type;
  std::string_view name;
  /// Without brackets; empty for the kernel itself.
  std::string_view module;
};

/// Calls `visit` for each line that has an address other than 0.
void for_each_kallsyms_line(std::string_view text,
                            const std::function<void(const KallsymsLine&)>& visit);

/// Parses text in the form of /proc/kallsyms. Lines at address 0 are left out, so a list whose
/// addresses were hidden comes out empty.
KernelSymbols parse_kallsyms(std::string_view text);

bool is_kernel_landmark(std::string_view name);
/// Whether a symbol bounds the code of the scheduler, of the locks or of the boot, as
/// __sched_text_start does.
bool is_text_part_bound(std::string_view name);

/// Reads a list that the user named. Throws if it is unusable.
KernelSymbols read_named_kallsyms(const std::string& path);

}  // namespace reperf
