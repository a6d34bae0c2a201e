#include "symbols/tables/kernel/vmlinux.h"

#include <cerrno>
#include <map>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/debug/debug_files.h"
#include "symbols/tables/elf/elf_symbols.h"

namespace reperf {

std::optional<std::string> find_vmlinux(const BuildId& id, std::string_view release,
                                        std::string_view root) {
  if (id.empty()) return std::nullopt;
  const std::vector<std::string> candidates{
      "vmlinux",
      formatted("{}/boot/vmlinux-{}", root, release),
      formatted("{}/usr/lib/debug/boot/vmlinux-{}", root, release),
      formatted("{}/usr/lib/debug/lib/modules/{}/vmlinux", root, release),
      formatted("{}/lib/modules/{}/build/vmlinux", root, release),
      SymbolDirectories::standard().cached(id, "elf")};
  for (const std::string& path : candidates) {
    const auto file = open_with_build_id(path, id);
    if (file && file->find_section_of_type(SHT_SYMTAB) != nullptr) return path;
  }
  return std::nullopt;
}

ElfFile open_vmlinux(const std::string& path) {
  const std::string fix =
      "Name the uncompressed kernel with its symbols; Debian has it in linux-image-*-dbg.";
  UniqueFd fd = open_regular_file(path);
  if (!fd) throw system_error(formatted("cannot open '{}'", printable(path)), errno, fix);
  auto file = ElfFile::open(std::move(fd));
  if (!file || file->find_section_of_type(SHT_SYMTAB) == nullptr) {
    throw Error(formatted("'{}' is not an ELF file with a symbol table", printable(path)), fix);
  }
  return std::move(*file);
}

KernelSymbols read_vmlinux_symbols(const ElfFile& vmlinux) {
  KernelSymbols symbols{.image = read_elf_symbols_by_address(vmlinux)};
  ElfSymbols(vmlinux, SHT_SYMTAB).for_each([&](const GElf_Sym& symbol, std::string_view name) {
    if (is_kernel_landmark(name) || is_text_part_bound(name))
      symbols.landmarks.emplace(name, Address{symbol.st_value});
  });
  return symbols;
}

SymbolComparison compare_with_kallsyms(const ElfFile& vmlinux, std::string_view kallsyms) {
  std::multimap<std::string_view, ElfAddress> in_image;
  const ElfSymbols symbols(vmlinux, SHT_SYMTAB);
  symbols.for_each([&](const GElf_Sym& symbol, std::string_view name) {
    in_image.emplace(name, ElfAddress{symbol.st_value});
  });

  SymbolComparison result;
  std::optional<u64> shift;
  for_each_kallsyms_line(kallsyms, [&](const KallsymsLine& line) {
    const auto [first, last] = in_image.equal_range(line.name);
    // The kernel may have been loaded anywhere; its first symbol tells where.
    if (!shift && is_kernel_landmark(line.name) && first != last)
      shift = raw(line.address) - raw(first->second);
    if (!shift || !line.module.empty() || (line.type != 't' && line.type != 'T')) return;
    ++result.compared;
    if (std::any_of(first, last, [&](const auto& entry) {
          return raw(entry.second) + *shift == raw(line.address);
        }))
      return;
    if (result.different++ == 0) result.example = line.name;
  });
  return result;
}

}  // namespace reperf
