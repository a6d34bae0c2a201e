#include "symbols/tables/frame_check.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <algorithm>
#include <map>
#include "base/error.h"

namespace reperf {
namespace {

constexpr u64 kMostRegisters = 8192;
constexpr int kMostRememberedStates = 256;
constexpr u8 kFormatBits = 0x0f;

u64 read_leb128(ByteCursor& cursor) {
  u64 value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const u8 byte = cursor.read<u8>();
    if (shift < 64) value |= u64{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

/// Reads a number as it is stored, without the base that the encoding may name.
u64 read_encoded(ByteCursor& cursor, u8 encoding, bool is_64_bit) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128: return read_leb128(cursor);
    case DW_EH_PE_udata2:
    case DW_EH_PE_sdata2: return cursor.read<u16>();
    case DW_EH_PE_udata4: return cursor.read<u32>();
    case DW_EH_PE_sdata4: return static_cast<u64>(i64{cursor.read<i32>()});
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return cursor.read<u64>();
    default: return is_64_bit ? cursor.read<u64>() : cursor.read<u32>();
  }
}

/// The operands of a call frame instruction, a letter each: r a register that gets a rule, n a
/// LEB128 number, b a block, a an address, or a digit for that many bytes. Null for an instruction
/// that libdw refuses.
const char* operands_of(u8 instruction) {
  if (instruction >= DW_CFA_advance_loc) return (instruction & 0xc0) == DW_CFA_offset ? "n" : "";
  switch (instruction) {
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case DW_CFA_GNU_window_save: return "";
    case DW_CFA_set_loc: return "a";
    case DW_CFA_advance_loc1: return "1";
    case DW_CFA_advance_loc2: return "2";
    case DW_CFA_advance_loc4: return "4";
    case DW_CFA_MIPS_advance_loc8: return "8";
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value: return "r";
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
    case DW_CFA_register: return "rn";
    case DW_CFA_expression:
    case DW_CFA_val_expression: return "rb";
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf: return "nn";
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size: return "n";
    case DW_CFA_def_cfa_expression: return "b";
    default: return nullptr;
  }
}

class FrameCheck {
 public:
  FrameCheck(const ElfFile& file, Elf_Data table, bool is_eh_frame)
      : file_(file), table_(table), is_eh_frame_(is_eh_frame) {}

  bool is_safe_in_order() {
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
      checked_.push_back(offset);
      if (!is_safe_at(offset, next)) return false;
      if (next <= offset || next >= table_.d_size) return true;
    }
  }

  /// A damaged index may lead into the middle of an entry.
  bool is_safe_at_indexed(Dwarf_Off offset) {
    Dwarf_Off next = 0;
    return std::binary_search(checked_.begin(), checked_.end(), offset) || is_safe_at(offset, next);
  }

 private:
  /// What an FDE (the entry for one function) takes from its CIE (the common entry that it names).
  struct CieSummary {
    u8 address_encoding = DW_EH_PE_absptr;
    bool has_augmentation_data = false;
    bool is_safe = true;
  };

  bool read_entry(Dwarf_Off offset, Dwarf_Off& next, Dwarf_CFI_Entry& entry) {
    return offset < table_.d_size && ::dwarf_next_cfi(file_.header().e_ident, &table_, is_eh_frame_,
                                                      offset, &next, &entry) == 0;
  }

  [[nodiscard]] ByteCursor cursor_over(const void* start, const void* end) const {
    const auto* first = static_cast<const char*>(start);
    return {Bytes(first, std::max(first, static_cast<const char*>(end))), file_.order()};
  }

  bool is_safe_at(Dwarf_Off offset, Dwarf_Off& next) {
    Dwarf_CFI_Entry entry{};
    if (!read_entry(offset, next, entry) || dwarf_cfi_cie_p(&entry)) return true;
    try {
      const auto [place, is_new] = cies_.try_emplace(entry.fde.CIE_pointer);
      CieSummary& common = place->second;
      if (is_new) read_cie(entry.fde.CIE_pointer, common);
      if (!common.is_safe) return false;
      ByteCursor cursor = cursor_over(entry.fde.start, entry.fde.end);
      read_encoded(cursor, common.address_encoding, file_.is_64_bit());
      read_encoded(cursor, common.address_encoding, file_.is_64_bit());
      if (common.has_augmentation_data) cursor.skip(read_leb128(cursor));
      return is_safe(cursor, common);
    } catch (const Error&) {
      // libdw too stops where an entry is cut short.
      return true;
    }
  }

  void read_cie(Dwarf_Off offset, CieSummary& common) {
    Dwarf_CFI_Entry entry{};
    Dwarf_Off next = 0;
    if (!read_entry(offset, next, entry) || !dwarf_cfi_cie_p(&entry)) return;
    const Dwarf_CIE& cie = entry.cie;
    const std::string_view letters = cie.augmentation;
    common.has_augmentation_data = letters.starts_with('z');
    ByteCursor data = cursor_over(cie.augmentation_data, cie.initial_instructions);
    for (const char letter : letters) {
      if (letter == 'L') data.skip(1);
      if (letter == 'R') common.address_encoding = data.read<u8>();
      if (letter == 'P') read_encoded(data, data.read<u8>(), file_.is_64_bit());
    }
    common.is_safe =
        is_safe(cursor_over(cie.initial_instructions, cie.initial_instructions_end), common);
  }

  [[nodiscard]] bool is_safe(ByteCursor cursor, const CieSummary& common) const {
    int remembered = 0;
    while (cursor.remaining() > 0) {
      const u8 instruction = cursor.read<u8>();
      if (instruction == DW_CFA_remember_state && ++remembered > kMostRememberedStates)
        return false;
      if (instruction == DW_CFA_restore_state) --remembered;
      const char* operand = operands_of(instruction);
      if (operand == nullptr) break;
      for (; *operand != '\0'; ++operand) {
        switch (*operand) {
          case 'r':
            if (read_leb128(cursor) >= kMostRegisters) return false;
            break;
          case 'n': read_leb128(cursor); break;
          case 'b': cursor.skip(read_leb128(cursor)); break;
          case 'a': read_encoded(cursor, common.address_encoding, file_.is_64_bit()); break;
          default: cursor.skip(static_cast<u64>(*operand - '0'));
        }
      }
    }
    return true;
  }

  const ElfFile& file_;
  Elf_Data table_;
  bool is_eh_frame_;
  std::map<Dwarf_Off, CieSummary> cies_;
  /// The offsets of the entries that were checked in order, ascending.
  std::vector<Dwarf_Off> checked_;
};

/// What `.eh_frame_hdr` says: where the table is, and where its entries are.
struct FrameIndex {
  std::optional<ElfAddress> table;
  std::vector<ElfAddress> entries;
};

FrameIndex read_index(const ElfFile& file, Bytes bytes, ElfAddress start) {
  FrameIndex index;
  ByteCursor cursor(bytes, file.order());
  const auto read_address = [&](u8 encoding) {
    const u8 base = encoding & 0x70;
    const ElfAddress from = base == DW_EH_PE_datarel ? start
                            : base == DW_EH_PE_pcrel ? start + (bytes.size() - cursor.remaining())
                                                     : ElfAddress{};
    return from + read_encoded(cursor, encoding, file.is_64_bit());
  };
  try {
    cursor.skip(1);
    const u8 table_encoding = cursor.read<u8>();
    const u8 count_encoding = cursor.read<u8>();
    const u8 entry_encoding = cursor.read<u8>();
    index.table = read_address(table_encoding);
    if (count_encoding == DW_EH_PE_omit) return index;
    for (u64 left = read_encoded(cursor, count_encoding, file.is_64_bit()); left > 0; --left) {
      read_address(entry_encoding);
      index.entries.push_back(read_address(entry_encoding));
    }
  } catch (const Error&) {
    return index;
  }
  return index;
}

FrameIndex find_index(const ElfFile& file) {
  if (const ElfSection* section = file.find_section(".eh_frame_hdr"))
    return read_index(file, file.contents(*section), ElfAddress{section->header.sh_addr});
  GElf_Phdr segment{};
  for (int number = 0; ::gelf_getphdr(file.handle(), number, &segment) != nullptr; ++number) {
    if (segment.p_type == PT_GNU_EH_FRAME)
      return read_index(file, file.read(segment.p_offset, segment.p_filesz),
                        ElfAddress{segment.p_vaddr});
  }
  return {};
}

}  // namespace

bool has_safe_eh_frame(const ElfFile& file) {
  const FrameIndex index = find_index(file);
  ElfAddress start = index.table.value_or(ElfAddress{});
  std::string bytes;
  if (const ElfSection* section = file.find_section(".eh_frame")) {
    start = ElfAddress{section->header.sh_addr};
    bytes = file.contents(*section);
  } else if (const auto offset = file.offset_of(start); offset && index.table) {
    // Without section headers, only its last entry says where the table ends.
    bytes = file.read(raw(*offset), file.size() - raw(*offset));
  }
  Elf_Data table{};
  table.d_buf = bytes.data();
  table.d_size = bytes.size();
  FrameCheck check(file, table, true);
  return check.is_safe_in_order() &&
         std::all_of(index.entries.begin(), index.entries.end(),
                     [&](ElfAddress entry) { return check.is_safe_at_indexed(entry - start); });
}

bool has_safe_debug_frame(const ElfFile& file) {
  const ElfSection* section = file.find_section(".debug_frame");
  const Elf_Data* table = section != nullptr ? file.entries(*section) : nullptr;
  return table != nullptr && table->d_buf != nullptr &&
         FrameCheck(file, *table, false).is_safe_in_order();
}

}  // namespace reperf
