#include "symbols/tables/dwarf/supplement_link.h"

#include "symbols/tables/elf/expansion.h"

namespace reperf {
namespace {

/// Both the supplement and the files that use it have this section, and a flag tells them apart.
std::optional<SupplementLink> read_debug_sup(const ElfFile& file, bool as_supplement) {
  const ElfSection* section = file.find_section(".debug_sup");
  if (section == nullptr) return std::nullopt;
  const std::string bytes = expanded_contents(file, *section);
  try {
    ByteCursor in(bytes, file.order());
    if (in.read<u16>() != 5 || (in.read<u8>() != 0) != as_supplement) return std::nullopt;
    const std::string path(in.read_c_string());
    // The checksum's length is a ULEB128, which takes one byte for any hash in use.
    return SupplementLink{path, BuildId(in.take(in.read<u8>()))};
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<SupplementLink> supplement_link_of(const ElfFile& debug) {
  const ElfSection* section = debug.find_section(".gnu_debugaltlink");
  if (section == nullptr) return read_debug_sup(debug, false);
  const std::string link = expanded_contents(debug, *section);
  const std::string_view path = until_nul(link);
  if (path.empty()) return std::nullopt;
  return SupplementLink{std::string(path),
                        BuildId(Bytes(link).subspan(std::min(link.size(), path.size() + 1)))};
}

bool is_supplement(const ElfFile& file, const SupplementLink& link) {
  const auto own = read_debug_sup(file, true);
  return own ? own->id == link.id : !link.id.empty() && file.build_id() == link.id;
}

}  // namespace reperf
