#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>
#include "symbols/tables/dwarf/source_map.h"
#include "symbols/tables/dwarf/split_dwarf.h"

namespace reperf {

/// Maps addresses to inlined calls and source lines. One thread at a time may use it.
class DwarfReader {
 public:
  /// What other files hold of a binary's DWARF.
  struct OtherFiles {
    /// What dwz has moved out, to be shared by several binaries.
    std::optional<DwarfSections> supplement;
    /// It has one that was not found, so there are no names for inlined functions.
    bool lacks_supplement = false;
    /// Gives the file that holds a split unit, or null. It is asked when the unit is first hit.
    std::function<std::shared_ptr<const SplitFile>(const SplitLink&)> find_split;
  };

  DwarfReader(DwarfSections sections, OtherFiles others);
  ~DwarfReader();

  /// As for SourceMap::Lookup.
  [[nodiscard]] std::vector<SourceFrame> frames_at(ElfAddress address);
  /// Those of all its skeletons.
  [[nodiscard]] std::vector<SplitLink> split_links();

 private:
  class Units;
  std::unique_ptr<Units> units_;
};

}  // namespace reperf
