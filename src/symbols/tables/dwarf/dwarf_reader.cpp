#include "symbols/tables/dwarf/dwarf_reader.h"

#include <absl/container/node_hash_map.h>
#include <dwarf.h>
#include <algorithm>
#include <set>
#include "base/strings/formatted.h"

// libdw's own lookups by address are slow, so it serves only as a parser here. The address ranges
// of all units are sorted at the start, and those of a unit's functions when the unit is first hit.
// A lookup is two binary searches, and then a descent through that one function's DIEs.

namespace reperf {

template <class Value>
struct DwarfRange {
  Dwarf_Addr start;
  Dwarf_Addr end;
  Value value;
};

namespace {

/// Bounds the recursion in damaged data.
constexpr unsigned kDeepestDie = 256;

/// A file may list this many address ranges, and one more for each of its bytes. Damaged DIEs can
/// all share one long list.
constexpr u64 kRangeAllowance = 1 << 22;

/// Stops when `visit(start, end)` returns false. `split` is the DIE's unit, if that is split.
template <class Visit>
void for_each_range(Dwarf_Die& die, const SplitUnit* split, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ptrdiff_t next = 0;
  do {
    next = split != nullptr ? split->next_range(die, next, base, start, end)
                            : ::dwarf_ranges(&die, next, &base, &start, &end);
  } while (next > 0 && visit(start, end));
}

template <class Value>
void add_ranges(Dwarf_Die& die, const SplitUnit* split, const Value& value,
                std::vector<DwarfRange<Value>>& ranges, u64& ranges_left) {
  for_each_range(die, split, [&](Dwarf_Addr start, Dwarf_Addr end) {
    if (ranges_left == 0) return false;
    --ranges_left;
    // Linkers move the code that they discard to 0 or thereabouts.
    if (start > 1 && start < end) ranges.push_back({start, end, value});
    return true;
  });
}

template <class Value>
void sort_ranges(std::vector<DwarfRange<Value>>& ranges) {
  // Of the copies that a linker has merged, the first one's description counts.
  std::reverse(ranges.begin(), ranges.end());
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const auto& a, const auto& b) { return a.start < b.start; });
}

template <class Value>
Value* find_range(std::vector<DwarfRange<Value>>& ranges, Dwarf_Addr address) {
  constexpr int kMostOverlapping = 8;
  auto after =
      std::upper_bound(ranges.begin(), ranges.end(), address,
                       [](Dwarf_Addr wanted, const auto& range) { return wanted < range.start; });
  for (int tried = 0; tried < kMostOverlapping && after != ranges.begin(); ++tried) {
    if (address < (--after)->end) return &after->value;
  }
  return nullptr;
}

/// A depth-first walk that only moves forward. A damaged DW_AT_sibling can point back into what has
/// been visited, which would double the work at each level.
class DieWalk {
 public:
  /// Stops when `visit` returns false.
  template <class Visit>
  void for_each_child(Dwarf_Die& parent, Visit visit) {
    Dwarf_Die child;
    for (int status = ::dwarf_child(&parent, &child);
         status == 0 && std::less<>()(reached_, child.addr);
         status = ::dwarf_siblingof(&child, &child)) {
      reached_ = child.addr;
      if (!visit(child)) return;
    }
  }

 private:
  void* reached_ = nullptr;
};

/// The row that covers an address; null if none.
Dwarf_Line* find_line(Dwarf_Lines* lines, size_t count, Dwarf_Addr address) {
  size_t after = 0;
  for (size_t end = count; after < end;) {
    const size_t middle = after + (end - after) / 2;
    Dwarf_Addr start = 0;
    ::dwarf_lineaddr(::dwarf_onesrcline(lines, middle), &start);
    if (start <= address) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  Dwarf_Line* line = after > 0 ? ::dwarf_onesrcline(lines, after - 1) : nullptr;
  bool is_end = true;
  ::dwarf_lineendsequence(line, &is_end);
  return is_end ? nullptr : line;
}

}  // namespace

class DwarfReader::Units {
 public:
  Units(DwarfSections sections, OtherFiles others)
      : sections_(std::move(sections)), others_(std::move(others)), dwarf_(sections_) {
    if (others_.supplement) supplement_.emplace(*others_.supplement);
    if (dwarf_.get() == nullptr) return;
    if (supplement_) ::dwarf_setalt(dwarf_.get(), supplement_->get());
    ranges_left_ += sections_.file_size;
    Dwarf_Die root;
    u8 type = 0;
    for (Dwarf_CU *previous = nullptr, *unit = nullptr;
         ::dwarf_get_units(dwarf_.get(), previous, &unit, nullptr, &type, &root, nullptr) == 0;
         previous = unit) {
      // libdw takes a skeleton of DWARF 4 for a split unit if it has children.
      if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile) continue;
      add_ranges(root, nullptr, units_.size(), unit_ranges_, ranges_left_);
      units_.push_back({root, previous});
    }
    sort_ranges(unit_ranges_);
  }

  std::vector<SourceFrame> frames_at(Dwarf_Addr address) {
    const size_t* unit = find_range(unit_ranges_, address);
    return unit != nullptr ? look_up(units_[*unit], address) : std::vector<SourceFrame>();
  }

  std::vector<SplitLink> split_links() {
    std::vector<SplitLink> links;
    for (Unit& unit : units_) {
      if (auto link = split_link_of(unit.root)) links.push_back(std::move(*link));
    }
    return links;
  }

 private:
  struct Unit {
    Dwarf_Die root;
    /// Where libdw starts to search for the owner of a line table.
    Dwarf_CU* previous;
    bool indexed = false;
    Dwarf_Files* files = nullptr;
    Dwarf_Lines* lines = nullptr;
    size_t line_count = 0;
    std::unique_ptr<SplitUnit> split;
    std::vector<DwarfRange<Dwarf_Die>> functions;
  };

  void index_unit(Unit& unit) {
    unit.indexed = true;
    // dwarf_getsrclines would refuse a skeleton that libdw takes for a split unit.
    Dwarf_Off next = 0;
    if (::dwarf_hasattr(&unit.root, DW_AT_stmt_list) != 0) {
      ::dwarf_next_lines(dwarf_.get(), number_attribute(unit.root, DW_AT_stmt_list), &next,
                         &unit.previous, &unit.files, nullptr, &unit.lines, &unit.line_count);
    }
    if (others_.lacks_supplement) return;
    // With -fsplit-dwarf-inlining, the skeleton itself has the inlined calls too.
    Dwarf_Die root = unit.root;
    const auto link = others_.find_split ? split_link_of(root) : std::nullopt;
    if (auto file = link ? others_.find_split(*link) : nullptr) {
      auto split = std::make_unique<SplitUnit>(std::move(file), link->id, root, sections_);
      if (const auto split_root = split->root()) {
        root = *split_root;
        if (split_files_.insert(&split->file()).second)
          ranges_left_ += split->file().sections().file_size;
        unit.split = std::move(split);
      }
    }
    DieWalk walk;
    index_functions(unit, walk, root, number_attribute(root, DW_AT_language) == DW_LANG_Rust, 0);
    sort_ranges(unit.functions);
  }

  /// Types are most of a C++ unit, and only those inside functions hold code of their own.
  void index_functions(Unit& unit, DieWalk& walk, Dwarf_Die& parent, bool into_types,
                       unsigned depth) {
    walk.for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = ::dwarf_tag(&child);
      if (tag == DW_TAG_subprogram)
        add_ranges(child, unit.split.get(), child, unit.functions, ranges_left_);
      const bool is_type =
          tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
      const bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                            tag == DW_TAG_namespace || tag == DW_TAG_module;
      if ((is_scope || (is_type && into_types)) && depth < kDeepestDie)
        index_functions(unit, walk, child, into_types || tag == DW_TAG_subprogram, depth + 1);
      return true;
    });
  }

  /// Appends the inlined calls that lead to the address, outermost first.
  static bool descend(const Unit& unit, DieWalk& walk, Dwarf_Die& scope, Dwarf_Addr address,
                      std::vector<Dwarf_Die>& calls, unsigned depth) {
    bool found = false;
    walk.for_each_child(scope, [&](Dwarf_Die& child) {
      const int tag = ::dwarf_tag(&child);
      if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) || depth >= kDeepestDie)
        return true;
      bool holds = false;
      for_each_range(child, unit.split.get(), [&](Dwarf_Addr start, Dwarf_Addr end) {
        holds = start <= address && address < end;
        return !holds;
      });
      if (holds && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      // A block may say nothing of its extent, and still have calls inside.
      const bool unplaced = !holds && ::dwarf_hasattr(&child, DW_AT_low_pc) == 0 &&
                            ::dwarf_hasattr(&child, DW_AT_ranges) == 0;
      if (holds || unplaced) found = descend(unit, walk, child, address, calls, depth + 1) || holds;
      return !found;
    });
    return found;
  }

  std::vector<SourceFrame> look_up(Unit& unit, Dwarf_Addr address) {
    if (!unit.indexed) index_unit(unit);
    SourceFrame frame;
    if (Dwarf_Line* line = find_line(unit.lines, unit.line_count, address)) {
      int number = 0;
      ::dwarf_lineno(line, &number);
      frame = {
          {}, path_of(unit, ::dwarf_linesrc(line, nullptr, nullptr)), static_cast<u32>(number)};
    }
    std::vector<Dwarf_Die> calls;
    DieWalk walk;
    if (Dwarf_Die* function = find_range(unit.functions, address))
      descend(unit, walk, *function, address, calls, 0);

    std::vector<SourceFrame> frames;
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frame.function = name_of(*call);
      frames.push_back(frame);
      frame = {{},
               path_of(unit, ::dwarf_filesrc(unit.files, number_attribute(*call, DW_AT_call_file),
                                             nullptr, nullptr)),
               static_cast<u32>(number_attribute(*call, DW_AT_call_line))};
    }
    frames.push_back(frame);
    return frames;
  }

  /// Moves to the DIE that this one is an instance or the definition of. False if there is none.
  bool go_to_origin(Dwarf_Die& die) const {
    Dwarf_Attribute reference;
    if (::dwarf_attr(&die, DW_AT_abstract_origin, &reference) == nullptr &&
        ::dwarf_attr(&die, DW_AT_specification, &reference) == nullptr)
      return false;
    if (reference.form != DW_FORM_ref_sup4 && reference.form != DW_FORM_ref_sup8)
      return ::dwarf_formref_die(&reference, &die) != nullptr;
    // libdw 0.188 looks for these in the wrong file.
    reference.form = reference.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
    Dwarf_Word offset = 0;
    return supplement_ && ::dwarf_formudata(&reference, &offset) == 0 &&
           ::dwarf_offdie(supplement_->get(), offset, &die) != nullptr;
  }

  std::string_view name_of(Dwarf_Die die) {
    constexpr unsigned kMostOrigins = 16;
    const char* name = nullptr;
    const char* plain = nullptr;
    for (unsigned step = 0; step < kMostOrigins; ++step) {
      name = text_attribute(die, {DW_AT_linkage_name, DW_AT_MIPS_linkage_name});
      if (plain == nullptr) plain = text_attribute(die, {DW_AT_name});
      if (name != nullptr || !go_to_origin(die)) break;
    }
    if (name == nullptr) name = plain;
    return name == nullptr || *name == '\0' ? "??" : name;
  }

  std::string_view path_of(Unit& unit, const char* path) {
    if (path == nullptr) return {};
    if (*path == '/') return path;
    const auto [entry, added] = paths_.try_emplace(path);
    if (added) {
      const char* directory = text_attribute(unit.root, {DW_AT_comp_dir});
      entry->second =
          directory != nullptr && *directory == '/' ? formatted("{}/{}", directory, path) : path;
    }
    return entry->second;
  }

  DwarfSections sections_;
  OtherFiles others_;
  std::optional<DwarfHandle> supplement_;
  DwarfHandle dwarf_;
  std::vector<Unit> units_;
  u64 ranges_left_ = kRangeAllowance;
  /// Those whose size has been added to the allowance.
  std::set<const SplitFile*> split_files_;
  std::vector<DwarfRange<size_t>> unit_ranges_;
  /// Absolute paths, by the address of libdw's string.
  absl::node_hash_map<const void*, std::string> paths_;
};

DwarfReader::DwarfReader(DwarfSections sections, OtherFiles others)
    : units_(std::make_unique<Units>(std::move(sections), std::move(others))) {}

DwarfReader::~DwarfReader() = default;

std::vector<SourceFrame> DwarfReader::frames_at(ElfAddress address) {
  return units_->frames_at(raw(address));
}

std::vector<SplitLink> DwarfReader::split_links() { return units_->split_links(); }

}  // namespace reperf
