#pragma once

#include <elfutils/libdw.h>
#include <map>
#include <memory>
#include <string>
#include "symbols/tables/elf/expansion.h"

namespace reperf {

/// ".debug_info" for ".zdebug_info" too. Empty for a name that is too long to be of DWARF.
std::string plain_section_name(std::string_view name);

/// The sections of a file that tell of lines and inlined functions, expanded.
struct DwarfSections {
  /// With the suffix ".dwo", it takes the sections of split units. There are none if the file's
  /// sections are not plausible.
  explicit DwarfSections(const ElfFile& file, std::string_view suffix = "");

  /// Empty if there is none.
  [[nodiscard]] Bytes operator[](std::string_view name) const;

  ByteOrder order;
  bool is_64_bit;
  /// The size of the file, which bounds the work that it may cause.
  u64 file_size;
  /// By their plain names, such as ".debug_info".
  std::map<std::string, std::string, std::less<>> contents;
};

/// libdw's view of sections in memory. One thread at a time may use it.
///
/// libdw never sees a file. It would open the files that DWARF names and expand their sections
/// without a look at either, and version 0.188 knows neither zstd nor packages. So it gets an ELF
/// descriptor that points at bytes of our choice.
class DwarfHandle {
 public:
  using Parts = std::map<std::string_view, Bytes>;

  /// `parts` stand in for the sections of their names. All the bytes must outlive the handle.
  explicit DwarfHandle(const DwarfSections& sections, Parts parts = {});

  /// Null if libdw refuses them.
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  struct Closer {
    void operator()(Elf* elf) const { ::elf_end(elf); }
    void operator()(Dwarf* dwarf) const { ::dwarf_end(dwarf); }
  };

  std::unique_ptr<std::string> names_;
  std::unique_ptr<Elf, Closer> elf_;
  std::unique_ptr<Dwarf, Closer> dwarf_;
};

/// 0 if the DIE lacks it.
Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name);
/// The first of them that the DIE has; null if none.
const char* text_attribute(Dwarf_Die& die, std::initializer_list<unsigned> names);

}  // namespace reperf
