#include "capture/probes/probed_binary.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/debug/debug_files.h"
#include "symbols/finding/file_tree.h"
#include "symbols/tables/elf/elf_symbols.h"
#include "symbols/tables/elf/plt.h"
#include "symbols/tables/go_table.h"

namespace reperf {
namespace {

bool runs_here(unsigned machine) {
  const std::string own = system_names().machine;
  if (own == "x86_64") return machine == EM_X86_64 || machine == EM_386;
  if (own == "aarch64") return machine == EM_AARCH64;
  return own != "s390x" || machine == EM_S390;
}

ElfFile open_for_probing(const std::string& path) {
  UniqueFd fd = open_regular_file(path);
  if (!fd)
    throw system_error(formatted("cannot open '{}'", printable(path)), errno,
                       "Name a program or a library.");
  auto file = ElfFile::open(std::move(fd));
  if (!file || !file->has_code() ||
      (file->header().e_type != ET_EXEC && file->header().e_type != ET_DYN)) {
    throw Error(formatted("'{}' is no program or library in ELF", printable(path)),
                "For a script, name its interpreter; for a debug file, its binary.");
  }
  if (!runs_here(file->header().e_machine))
    throw Error(formatted("'{}' is for another kind of processor", printable(path)),
                "Name a binary that runs here.");
  return std::move(*file);
}

ElfAddress start_of_function(const FunctionSymbol& function) { return function.code.start; }

}  // namespace

ProbedBinary::ProbedBinary(std::string path)
    : path_(std::move(path)),
      file_(open_for_probing(path_)),
      frames_(read_eh_frame(file_)),
      is_go_(GoTable::read(file_).has_value()) {
  DebugSearch search(file_, DebugNeed::symbols);
  search.look_in(FileTree(""), path_);
  std::error_code ignored;
  if (const std::string real = std::filesystem::canonical(path_, ignored);
      !real.empty() && real != path_)
    search.look_in(FileTree(""), real);
  const std::optional<ElfFile> debug = search.take();
  if (!(debug && add_symbols(*debug, SHT_SYMTAB)) && !add_symbols(file_, SHT_SYMTAB))
    add_packed_symbols();
  add_symbols(file_, SHT_DYNSYM);
  settle_symbols();
  for (const PltStub& stub : find_plt_stubs(file_)) imports_.emplace(stub.start, stub.target.name);
}

bool ProbedBinary::add_symbols(const ElfFile& source, u32 type) {
  const ElfSymbols table(source, type);
  table.for_each([&](const GElf_Sym& symbol, std::string_view name) {
    name = name.substr(0, name.find('@'));
    const ElfAddress start{symbol.st_value};
    const unsigned kind = GELF_ST_TYPE(symbol.st_info);
    if (symbol.st_shndx == SHN_UNDEF) {
      undefined_.emplace(name);
      return;
    }
    // A label without a type may stand on data, unless an unwind entry starts there.
    const FrameTable::Function* entry =
        kind == STT_NOTYPE && !name.starts_with('$') ? frames_.function_at(start) : nullptr;
    if ((kind == STT_FUNC || kind == STT_GNU_IFUNC ||
         (entry != nullptr && entry->start == start)) &&
        is_code(start))
      functions_.push_back({std::string(name),
                            {start, symbol.st_size},
                            kind == STT_GNU_IFUNC,
                            GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
  });
  return !table.empty();
}

/// Those of Go's table and of MiniDebugInfo. They have no types, so the unwind table must vouch for
/// the latter.
void ProbedBinary::add_packed_symbols() {
  if (!is_go_ && file_.find_section(".gnu_debugdata") == nullptr) return;
  const auto table = read_elf_symbols(file_, nullptr);
  for (u32 index = 0; index < table->size(); ++index) {
    const Symbol& symbol = (*table)[SymbolIndex{index}];
    const std::string_view name = table->linkage_name(SymbolIndex{index});
    const auto start = file_.address_of(FileOffset{symbol.start});
    if (start && is_code(*start) && !name.ends_with("@plt") &&
        (is_go_ || frames_.function_at(*start) != nullptr))
      functions_.push_back({std::string(name), {*start, symbol.size}});
  }
}

void ProbedBinary::settle_symbols() {
  std::ranges::sort(functions_, [](const FunctionSymbol& a, const FunctionSymbol& b) {
    return std::tie(a.code.start, a.name, b.is_ifunc) < std::tie(b.code.start, b.name, a.is_ifunc);
  });
  functions_.erase(std::unique(functions_.begin(), functions_.end(),
                               [](const FunctionSymbol& a, const FunctionSymbol& b) {
                                 return a.code.start == b.code.start && a.name == b.name;
                               }),
                   functions_.end());
  constexpr u64 kLargestSizeless = 4 * kKiB;
  for (FunctionSymbol& function : functions_) {
    CodeRange& code = function.code;
    if (code.size != 0) continue;
    const auto next = std::ranges::upper_bound(functions_, code.start, {}, start_of_function);
    const FrameTable::Function* entry = frames_.function_at(code.start);
    code.size = entry != nullptr ? entry->start + entry->size - code.start
                                 : std::min(kLargestSizeless, next != functions_.end()
                                                                  ? next->code.start - code.start
                                                                  : kLargestSizeless);
  }
}

bool ProbedBinary::is_library() const {
  const ElfSection* interpreter = file_.find_section(".interp");
  return file_.header().e_type == ET_DYN &&
         (!dynamic_strings(DT_SONAME).empty() || (interpreter == nullptr && !mentions("main")));
}

bool ProbedBinary::mentions(std::string_view name) const {
  return undefined_.contains(name) ||
         std::ranges::any_of(functions_,
                             [&](const FunctionSymbol& function) { return function.name == name; });
}

std::span<const FunctionSymbol> ProbedBinary::functions_starting_at(ElfAddress address) const {
  const auto first = std::ranges::lower_bound(functions_, address, {}, start_of_function);
  return {first, std::ranges::upper_bound(functions_, address, {}, start_of_function)};
}

std::optional<CodeRange> ProbedBinary::code_around(ElfAddress address) const {
  const auto next = std::ranges::upper_bound(functions_, address, {}, start_of_function);
  if (next != functions_.begin() && std::prev(next)->code.holds(address))
    return std::prev(next)->code;
  const FrameTable::Function* entry = is_code(address) ? frames_.function_at(address) : nullptr;
  return entry != nullptr ? std::optional(CodeRange{entry->start, entry->size}) : std::nullopt;
}

const std::string* ProbedBinary::import_at(ElfAddress address) const {
  const auto found = imports_.find(address);
  return found != imports_.end() ? &found->second : nullptr;
}

std::vector<std::string> ProbedBinary::dynamic_strings(i64 tag) const {
  const ElfSection* dynamic = file_.find_section_of_type(SHT_DYNAMIC);
  const ElfSection* names = file_.find_section(".dynstr");
  if (dynamic == nullptr || names == nullptr) return {};
  const std::string strings = file_.contents(*names);
  Elf_Data* entries = file_.entries(*dynamic);
  constexpr size_t kMostStrings = 1024;
  std::vector<std::string> found;
  GElf_Dyn entry{};
  for (int index = 0;
       found.size() < kMostStrings && ::gelf_getdyn(entries, index, &entry) != nullptr; ++index) {
    if (entry.d_tag == tag && entry.d_un.d_val < strings.size())
      found.emplace_back(&strings[entry.d_un.d_val]);
  }
  return found;
}

bool ProbedBinary::is_code(ElfAddress address) const {
  return std::ranges::any_of(file_.segments(), [&](const GElf_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           raw(address) - segment.p_vaddr < segment.p_filesz;
  });
}

std::optional<Instruction> ProbedBinary::decode(Bytes code) const {
  switch (machine()) {
    case EM_X86_64: return decode_x86_64(code);
    case EM_386: return decode_i386(code);
    case EM_AARCH64: return decode_arm64(code);
    default: return std::nullopt;
  }
}

FileOffset ProbedBinary::offset_of(ElfAddress address) const {
  if (const auto offset = file_.offset_of(address)) return *offset;
  throw Error(formatted("'{}' does not hold the address {:#x}", printable(path_), raw(address)),
              "The file is damaged; build it again.");
}

}  // namespace reperf
