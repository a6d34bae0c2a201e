#pragma once

#include <absl/container/flat_hash_map.h>
#include <optional>
#include "symbols/tables/dwarf/dwarf_handle.h"

// With -gsplit-dwarf, a binary keeps only a skeleton of each unit: its lines, its addresses and an
// id. The DIEs are in a .dwo file, or in a .dwp package that joins many of those. libdw cannot be
// told which split unit belongs to a skeleton, so each is opened by itself, with the parts of the
// skeleton's sections that it refers to laid beside its own.

namespace reperf {

enum class DwoId : u64 {};

/// What a skeleton says of its split unit.
struct SplitLink {
  DwoId id;
  /// Its file, and the compiler's working directory.
  std::string name;
  std::string directory;
};

/// Nothing if the unit is no skeleton.
std::optional<SplitLink> split_link_of(Dwarf_Die& unit);

/// A .dwo or .dwp file, in memory.
class SplitFile {
 public:
  explicit SplitFile(const ElfFile& file);

  [[nodiscard]] bool holds(DwoId id) const { return units_.contains(id); }
  /// Whether it has an index, as a .dwp has.
  [[nodiscard]] const DwarfSections& sections() const { return sections_; }
  /// That unit's shares of the sections; none if it has the sections to itself.
  [[nodiscard]] DwarfHandle::Parts parts_of(DwoId id) const;

 private:
  /// A row of a package's index, for the sections that we read.
  struct Share {
    u32 offset = 0;
    u32 size = 0;
  };
  using Shares = std::array<Share, 4>;

  void read_index(Bytes index);

  DwarfSections sections_;
  bool is_package_ = false;
  absl::flat_hash_map<DwoId, Shares> units_;
};

/// The DIEs that belong to a skeleton.
class SplitUnit {
 public:
  /// The file holds the unit. `binary` has the skeleton, and must outlive this.
  SplitUnit(std::shared_ptr<const SplitFile> file, DwoId id, Dwarf_Die& skeleton,
            const DwarfSections& binary);

  /// Nothing if the unit is damaged.
  [[nodiscard]] std::optional<Dwarf_Die> root() const { return root_; }
  [[nodiscard]] const SplitFile& file() const { return *file_; }

  /// dwarf_ranges for its DIEs, which knows that their lists count from the skeleton's address.
  ptrdiff_t next_range(Dwarf_Die& die, ptrdiff_t offset, Dwarf_Addr& base, Dwarf_Addr& start,
                       Dwarf_Addr& end) const;

 private:
  /// Where a DIE's list of DWARF 5 starts; 0 if that is damaged.
  [[nodiscard]] u64 list_offset(Dwarf_Die& die) const;

  std::shared_ptr<const SplitFile> file_;
  DwarfHandle::Parts parts_;
  DwarfHandle dwarf_;
  std::optional<Dwarf_Die> root_;
  Dwarf_Addr base_ = 0;
  Dwarf_Half version_ = 0;
  u8 offset_size_ = 0;
};

}  // namespace reperf
