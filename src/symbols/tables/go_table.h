#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// The table in which Go's runtime looks up functions and lines (pclntab), and which therefore
/// survives stripping. This reads the formats that came with Go 1.2, 1.16, 1.18 and 1.20.
class GoTable {
 public:
  struct Function {
    ElfAddress start{};
    u64 size = 0;
    /// Where its name starts in `names`.
    u32 name = 0;
  };
  struct Line {
    /// It lasts as long as the table.
    std::string_view file;
    u32 number = 0;
  };

  /// Nothing unless the binary has a table that makes sense.
  static std::optional<GoTable> read(const ElfFile& binary);

  /// In order of address. Damage ends the list.
  [[nodiscard]] std::vector<Function> functions() const;
  /// A block of NUL-separated names.
  [[nodiscard]] std::string_view names() const;
  /// In code that was inlined, this is the line of the inlined function.
  [[nodiscard]] std::optional<Line> line_at(ElfAddress address) const;

 private:
  enum class Format : u8 { go_1_2, go_1_16, go_1_18 };

  static std::optional<Format> format_of(const ElfFile& binary, Bytes bytes);
  static std::optional<GoTable> parse(const ElfFile& binary, Bytes bytes, ElfAddress address);
  void read_header();
  /// Stores the addresses that the dynamic linker would, if the table is at `address`.
  void relocate(const std::map<ElfAddress, u64>& values, ElfAddress address);
  [[nodiscard]] ByteCursor at(u64 offset) const;
  [[nodiscard]] u64 number_at(u64 offset, size_t size) const;
  /// The size of an address or offset in the list of functions.
  [[nodiscard]] size_t field_size() const {
    return format_ == Format::go_1_18 ? sizeof(u32) : word_size_;
  }
  [[nodiscard]] ElfAddress start_of(u64 function) const;
  /// One of the 32-bit fields that follow the address in a function's record.
  [[nodiscard]] u32 field_of(u64 function, size_t field) const;
  [[nodiscard]] std::string_view file_name(u64 function, u32 file) const;

  std::string bytes_;
  ByteOrder order_ = ByteOrder::native;
  Format format_ = Format::go_1_2;
  u8 word_size_ = 0;
  /// The size of the smallest instruction, in which distances are counted.
  u8 quantum_ = 0;
  u64 count_ = 0;
  /// What functions' addresses count from.
  ElfAddress text_{};
  /// Where the parts begin in `bytes_`.
  u64 names_ = 0;
  u64 units_ = 0;
  u64 files_ = 0;
  u64 programs_ = 0;
  u64 records_ = 0;
  u64 list_ = 0;
};

}  // namespace reperf
