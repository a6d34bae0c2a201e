#include "symbols/tables/source_map.h"

#include <absl/container/node_hash_map.h>
#include <dwarf.h>
#include <algorithm>
#include "base/formatted.h"
#include "base/text.h"
#include "symbols/tables/demangle.h"
#include "symbols/tables/dwarf_handle.h"

// Maps addresses to inlined calls and source lines. libdw's own lookups by address are slow, so it
// serves only as a parser here. The address ranges of all units are sorted at the start, and those
// of a unit's functions when the unit is first hit. A lookup is two binary searches, and then a
// descent through that one function's DIEs.

namespace reperf {

template <class Value>
struct CodeRange {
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

template <class Value>
void add_ranges(Dwarf_Die& die, const Value& value, std::vector<CodeRange<Value>>& ranges,
                u64& ranges_left) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       ranges_left > 0 && (next = ::dwarf_ranges(&die, next, &base, &start, &end)) > 0;
       --ranges_left) {
    // Linkers move the code that they discard to 0 or thereabouts.
    if (start > 1 && start < end) ranges.push_back({start, end, value});
  }
}

template <class Value>
void sort_ranges(std::vector<CodeRange<Value>>& ranges) {
  // Of the copies that a linker has merged, the first one's description counts.
  std::reverse(ranges.begin(), ranges.end());
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const auto& a, const auto& b) { return a.start < b.start; });
}

template <class Value>
Value* find_range(std::vector<CodeRange<Value>>& ranges, Dwarf_Addr address) {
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

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return ::dwarf_formudata(::dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

const char* text_attribute(Dwarf_Die& die, std::initializer_list<unsigned> names) {
  for (const unsigned name : names) {
    Dwarf_Attribute attribute;
    if (const char* text = ::dwarf_formstring(::dwarf_attr_integrate(&die, name, &attribute)))
      return text;
  }
  return "";
}

/// libdw opens and expands the files that DWARF names without a look at what they are.
bool is_unfit_for_libdw(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  const auto file = ElfFile::open(open_regular_file(path));
  return !file || file->sections().empty() || !has_plausible_sections(*file);
}

}  // namespace

std::pair<std::string, BuildId> shared_debug_link(const ElfFile& debug) {
  const ElfSection* section = debug.find_section(".gnu_debugaltlink");
  const std::string link = section != nullptr ? debug.contents(*section) : "";
  const std::string_view path = until_nul(link);
  return {std::string(path), BuildId(Bytes(link).subspan(std::min(link.size(), path.size() + 1)))};
}

class SourceMap::Reader {
 public:
  Reader(ElfFile binary, std::unique_ptr<ElfFile> debug, const FindShared& find_shared)
      : binary_(std::move(binary)), debug_(std::move(debug)) {
    const ElfFile& source = debug_ ? *debug_ : binary_;
    if (const auto [path, id] = shared_debug_link(source); !path.empty()) {
      shared_ = find_shared(path, id);
      if (shared_) shared_dwarf_ = open_dwarf(*shared_);
      if (!shared_dwarf_ || !has_terminated_strings(shared_dwarf_.get())) return;
    }
    dwarf_ = open_dwarf(source);
    if (!dwarf_ || !has_terminated_strings(dwarf_.get())) return;
    if (shared_dwarf_) ::dwarf_setalt(dwarf_.get(), shared_dwarf_.get());
    ranges_left_ += source.size();
    Dwarf_Die root;
    u8 type = 0;
    for (Dwarf_CU* unit = nullptr;
         ::dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, &type, &root, nullptr) == 0;) {
      if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
      add_ranges(root, units_.size(), unit_ranges_, ranges_left_);
      units_.push_back({root, type == DW_UT_skeleton});
    }
    sort_ranges(unit_ranges_);
  }

  std::span<const SourceFrame> frames_at(FileOffset offset) {
    const auto address = binary_.address_of(offset);
    const size_t* unit = address ? find_range(unit_ranges_, raw(*address)) : nullptr;
    if (unit == nullptr) return {};
    const auto [entry, added] = frames_.try_emplace(offset);
    if (added) entry->second = look_up(units_[*unit], raw(*address));
    return entry->second;
  }

  absl::node_hash_map<u64, SourceDetail> details;

 private:
  struct Unit {
    Dwarf_Die root;
    bool is_split;
    bool indexed = false;
    std::vector<CodeRange<Dwarf_Die>> functions;
  };

  void index_unit(Unit& unit) {
    unit.indexed = true;
    Dwarf_Die root = unit.root;
    if (unit.is_split) {
      const std::string name = text_attribute(root, {DW_AT_dwo_name, DW_AT_GNU_dwo_name});
      if (is_unfit_for_libdw(name) ||
          is_unfit_for_libdw(formatted("{}/{}", text_attribute(root, {DW_AT_comp_dir}), name)))
        return;
      if (::dwarf_cu_info(unit.root.cu, nullptr, nullptr, nullptr, &root, nullptr, nullptr,
                          nullptr) != 0 ||
          root.addr == nullptr || !has_terminated_strings(::dwarf_cu_getdwarf(root.cu)))
        return;
    }
    DieWalk walk;
    index_functions(unit, walk, root, ::dwarf_srclang(&root) == DW_LANG_Rust, 0);
    sort_ranges(unit.functions);
  }

  /// Types are most of a C++ unit, and only those inside functions hold code of their own.
  void index_functions(Unit& unit, DieWalk& walk, Dwarf_Die& parent, bool into_types,
                       unsigned depth) {
    walk.for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = ::dwarf_tag(&child);
      if (tag == DW_TAG_subprogram) add_ranges(child, child, unit.functions, ranges_left_);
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
  static bool descend(DieWalk& walk, Dwarf_Die& scope, Dwarf_Addr address,
                      std::vector<Dwarf_Die>& calls, unsigned depth) {
    bool found = false;
    walk.for_each_child(scope, [&](Dwarf_Die& child) {
      const int tag = ::dwarf_tag(&child);
      if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) || depth >= kDeepestDie)
        return true;
      const bool holds = ::dwarf_haspc(&child, address) > 0;
      if (holds && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      // A block may say nothing of its extent, and still have calls inside.
      const bool unplaced = !holds && ::dwarf_hasattr(&child, DW_AT_low_pc) == 0 &&
                            ::dwarf_hasattr(&child, DW_AT_ranges) == 0;
      if (holds || unplaced) found = descend(walk, child, address, calls, depth + 1) || holds;
      return !found;
    });
    return found;
  }

  std::vector<SourceFrame> look_up(Unit& unit, Dwarf_Addr address) {
    if (!unit.indexed) index_unit(unit);
    SourceFrame frame;
    if (Dwarf_Line* line = ::dwarf_getsrc_die(&unit.root, address)) {
      int number = 0;
      ::dwarf_lineno(line, &number);
      frame = {
          {}, path_of(unit, ::dwarf_linesrc(line, nullptr, nullptr)), static_cast<u32>(number)};
    }
    std::vector<Dwarf_Die> calls;
    DieWalk walk;
    if (Dwarf_Die* function = find_range(unit.functions, address))
      descend(walk, *function, address, calls, 0);
    Dwarf_Files* files = nullptr;
    if (!calls.empty()) ::dwarf_getsrcfiles(&unit.root, &files, nullptr);

    std::vector<SourceFrame> frames;
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frame.function = name_of(*call);
      frames.push_back(frame);
      frame = {{},
               path_of(unit, ::dwarf_filesrc(files, number_attribute(*call, DW_AT_call_file),
                                             nullptr, nullptr)),
               static_cast<u32>(number_attribute(*call, DW_AT_call_line))};
    }
    frames.push_back(frame);
    return frames;
  }

  std::string_view name_of(Dwarf_Die& call) {
    const char* name =
        text_attribute(call, {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name});
    const auto [entry, added] = names_.try_emplace(name);
    if (added) entry->second = *name != '\0' ? printable(demangle(name)) : "??";
    return entry->second;
  }

  std::string_view path_of(Unit& unit, const char* path) {
    if (path == nullptr) return {};
    const auto [entry, added] = paths_.try_emplace(path);
    if (added) {
      const std::string_view directory =
          *path == '/' ? "" : text_attribute(unit.root, {DW_AT_comp_dir});
      entry->second =
          printable(directory.starts_with('/') ? formatted("{}/{}", directory, path) : path);
    }
    return entry->second;
  }

  ElfFile binary_;
  std::unique_ptr<ElfFile> debug_;
  std::unique_ptr<ElfFile> shared_;
  DwarfHandle shared_dwarf_;
  DwarfHandle dwarf_;
  std::vector<Unit> units_;
  u64 ranges_left_ = kRangeAllowance;
  std::vector<CodeRange<size_t>> unit_ranges_;
  absl::node_hash_map<FileOffset, std::vector<SourceFrame>> frames_;
  /// Printable copies of names and paths, by the address of libdw's string.
  absl::node_hash_map<const void*, std::string> names_;
  absl::node_hash_map<const void*, std::string> paths_;
};

SourceMap::SourceMap(ElfFile binary, std::unique_ptr<ElfFile> debug, const FindShared& find_shared)
    : reader_(std::make_unique<Reader>(std::move(binary), std::move(debug), find_shared)) {}

SourceMap::~SourceMap() = default;

std::span<const SourceFrame> SourceMap::frames_at(FileOffset offset) const {
  const std::scoped_lock lock(mutex_);
  return reader_->frames_at(offset);
}

u64 SourceMap::intern(SourceDetail detail) const {
  const u64 number =
      std::hash<std::string>()(formatted("{}\n{}\n{}", detail.inlined, detail.file, detail.line)) |
      1;
  const std::scoped_lock lock(mutex_);
  reader_->details.try_emplace(number, std::move(detail));
  return number;
}

const SourceDetail& SourceMap::detail(u64 number) const {
  const std::scoped_lock lock(mutex_);
  return reader_->details[number];
}

}  // namespace reperf
