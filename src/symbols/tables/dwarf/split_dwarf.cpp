#include "symbols/tables/dwarf/split_dwarf.h"

#include <dwarf.h>

namespace reperf {
namespace {

struct IndexColumn {
  std::string_view section;
  u32 number;
  u16 first_version;
};

/// GNU's index for DWARF 4 has version 2, in which number 8 stands for macros.
constexpr std::array<IndexColumn, 4> kIndexColumns{{{".debug_info", 1, 2},
                                                    {".debug_abbrev", 3, 2},
                                                    {".debug_str_offsets", 6, 2},
                                                    {".debug_rnglists", 8, 5}}};

/// Empty if the offset lies beyond the end.
Bytes tail_from(Bytes bytes, u64 offset) { return bytes.subspan(std::min(offset, bytes.size())); }

/// It is in the header since DWARF 5, and was an attribute before.
std::optional<DwoId> dwo_id_of(Dwarf_Die& unit) {
  u8 type = 0;
  u64 id = 0;
  ::dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, &id, nullptr, nullptr);
  return type == DW_UT_skeleton || type == DW_UT_split_compile ? std::optional(DwoId{id})
                                                               : std::nullopt;
}

template <class Visit>
void for_each_split_unit(const DwarfHandle& dwarf, Visit visit) {
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       ::dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    if (const auto id = dwo_id_of(root)) visit(*id, root);
  }
}

DwarfHandle::Parts joined_parts(const SplitFile& file, DwoId id, Dwarf_Die& skeleton,
                                const DwarfSections& binary) {
  DwarfHandle::Parts parts = file.parts_of(id);
  parts[".debug_addr"] =
      tail_from(binary[".debug_addr"], number_attribute(skeleton, DW_AT_addr_base) |
                                           number_attribute(skeleton, DW_AT_GNU_addr_base));
  parts[".debug_ranges"] =
      tail_from(binary[".debug_ranges"], number_attribute(skeleton, DW_AT_GNU_ranges_base));
  // Before version 11, GCC left the lists of DWARF 5 in the binary too.
  const Bytes own = file.sections()[".debug_rnglists"];
  if (own.empty()) parts[".debug_rnglists"] = binary[".debug_rnglists"];
  parts.try_emplace(".debug_rnglists", own);
  return parts;
}

}  // namespace

std::optional<SplitLink> split_link_of(Dwarf_Die& unit) {
  const auto id = dwo_id_of(unit);
  const char* name = id ? text_attribute(unit, {DW_AT_dwo_name, DW_AT_GNU_dwo_name}) : nullptr;
  if (!id || name == nullptr) return std::nullopt;
  const char* directory = text_attribute(unit, {DW_AT_comp_dir});
  return SplitLink{*id, name, directory != nullptr ? directory : ""};
}

SplitFile::SplitFile(const ElfFile& file) : sections_(file, ".dwo") {
  const ElfSection* index = file.find_section(".debug_cu_index");
  is_package_ = index != nullptr;
  if (index == nullptr) {
    for_each_split_unit(DwarfHandle(sections_), [&](DwoId id, Dwarf_Die&) { units_[id] = {}; });
    return;
  }
  try {
    read_index(expanded_contents(file, *index));
  } catch (const Malformed&) {
    units_.clear();
  }
}

/// A hash table from ids to rows, then the sections that the columns stand for, then a table of
/// offsets and one of sizes.
void SplitFile::read_index(Bytes index) {
  constexpr u32 kMostColumns = 16;
  ByteCursor in(index, sections_.order);
  const u16 version = in.read<u32>() == 2 ? 2 : 5;
  const u64 columns = in.read<u32>();
  const u64 rows = in.read<u32>();
  const u64 slots = in.read<u32>();
  if (columns > kMostColumns) return;
  const Words ids = in.read_words(slots);
  const Bytes row_numbers = in.take(slots * sizeof(u32));
  const Bytes numbers = in.take(columns * sizeof(u32));
  const Bytes offsets = in.take(rows * columns * sizeof(u32));
  const Bytes sizes = in.take(rows * columns * sizeof(u32));
  const auto entry = [&](Bytes table, u64 at) {
    return load<u32>(&table[at * sizeof(u32)], sections_.order);
  };
  for (u64 slot = 0; slot < slots; ++slot) {
    const u64 row = entry(row_numbers, slot);
    if (row == 0 || row > rows) continue;
    Shares& shares = units_[DwoId{ids[slot]}];
    for (u64 column = 0; column < columns; ++column) {
      const auto* known =
          std::ranges::find(kIndexColumns, entry(numbers, column), &IndexColumn::number);
      const u64 cell = (row - 1) * columns + column;
      if (known != kIndexColumns.end() && version >= known->first_version)
        shares[known - kIndexColumns.begin()] = {entry(offsets, cell), entry(sizes, cell)};
    }
  }
}

DwarfHandle::Parts SplitFile::parts_of(DwoId id) const {
  DwarfHandle::Parts parts;
  const auto unit = units_.find(id);
  for (size_t i = 0; is_package_ && unit != units_.end() && i < kIndexColumns.size(); ++i) {
    const Share& share = unit->second[i];
    const Bytes rest = tail_from(sections_[kIndexColumns[i].section], share.offset);
    parts[kIndexColumns[i].section] = rest.first(std::min<size_t>(share.size, rest.size()));
  }
  return parts;
}

SplitUnit::SplitUnit(std::shared_ptr<const SplitFile> file, DwoId id, Dwarf_Die& skeleton,
                     const DwarfSections& binary)
    : file_(std::move(file)),
      parts_(joined_parts(*file_, id, skeleton, binary)),
      dwarf_(file_->sections(), parts_) {
  for_each_split_unit(dwarf_, [&](DwoId found, Dwarf_Die& root) {
    if (found != id) return;
    root_ = root;
    ::dwarf_cu_info(root.cu, &version_, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size_);
  });
  if (::dwarf_lowpc(&skeleton, &base_) != 0) base_ = 0;
}

u64 SplitUnit::list_offset(Dwarf_Die& die) const {
  const u64 value = number_attribute(die, DW_AT_ranges);
  Dwarf_Attribute attribute;
  if (::dwarf_whatform(::dwarf_attr(&die, DW_AT_ranges, &attribute)) != DW_FORM_rnglistx)
    return value;
  // The value indexes a table of offsets, which count from the end of the header before it.
  const bool is_wide = offset_size_ == sizeof(u64);
  const u64 header_size = is_wide ? 20 : 12;
  const Bytes table = tail_from(parts_.at(".debug_rnglists"), header_size);
  if (value >= table.size() / (is_wide ? sizeof(u64) : sizeof(u32))) return 0;
  const ByteOrder order = file_->sections().order;
  return header_size + (is_wide ? load<u64>(&table[value * sizeof(u64)], order)
                                : load<u32>(&table[value * sizeof(u32)], order));
}

ptrdiff_t SplitUnit::next_range(Dwarf_Die& die, ptrdiff_t offset, Dwarf_Addr& base,
                                Dwarf_Addr& start, Dwarf_Addr& end) const {
  if (offset != 0 || base_ == 0 || ::dwarf_hasattr(&die, DW_AT_ranges) == 0)
    return ::dwarf_ranges(&die, offset, &base, &start, &end);
  // At the start of a list libdw takes 0 for the base, but in the midst of one it takes ours.
  if (version_ >= 5) {
    base = base_;
    const u64 first = list_offset(die);
    return first > 1 && first < parts_.at(".debug_rnglists").size()
               ? ::dwarf_ranges(&die, static_cast<ptrdiff_t>(first), &base, &start, &end)
               : 0;
  }
  // An older list may lie at offset 0, but all its entries are relative.
  const ptrdiff_t next = ::dwarf_ranges(&die, 0, &base, &start, &end);
  if (base == 0) {
    base = base_;
    start += base;
    end += base;
  }
  return next;
}

}  // namespace reperf
