#include "symbols/finding/debug_files.h"

#include <zlib.h>

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

constexpr std::string_view kSystemDebugDirectory = "/usr/lib/debug";

std::string build_id_path(std::string_view directory, const BuildId& id) {
  const std::string hex = id.hex();
  return formatted("{}/.build-id/{}/{}", directory, hex.substr(0, 2),
                   hex.substr(std::min<size_t>(2, hex.size())));
}

struct DebugLink {
  std::string name;
  u32 checksum = 0;
};

std::optional<DebugLink> read_debug_link(const ElfFile& binary) {
  const ElfSection* section = binary.find_section(".gnu_debuglink");
  if (section == nullptr) return std::nullopt;
  const std::string bytes = binary.contents(*section);
  const std::string_view name = until_nul(bytes);
  const size_t checksum_at = round_up(name.size() + 1, sizeof(u32));
  if (checksum_at + sizeof(u32) > bytes.size()) return std::nullopt;
  return DebugLink{std::string(base_name(name)), load<u32>(&bytes[checksum_at], binary.order())};
}

u32 checksum_of(int fd) {
  std::vector<char> buffer(256 * kKiB);
  uLong sum = 0;
  FileOffset offset{0};
  while (const size_t got = read_at(fd, offset, buffer)) {
    sum = ::crc32_z(sum, reinterpret_cast<const Bytef*>(buffer.data()), got);
    offset = offset + got;
  }
  return static_cast<u32>(sum);
}

}  // namespace

SymbolDirectories SymbolDirectories::standard() {
  const std::string home = environment("HOME");
  SymbolDirectories directories{.build_id_cache = environment("PERF_BUILDID_DIR")};
  if (directories.build_id_cache.empty()) directories.build_id_cache = home + "/.debug";
  if (const std::string cache = environment("XDG_CACHE_HOME"); cache.starts_with('/')) {
    directories.own_cache = cache + "/reperf";
  } else if (!home.empty()) {
    directories.own_cache = home + "/.cache/reperf";
  }
  return directories;
}

std::string SymbolDirectories::cached(const BuildId& id, std::string_view leaf) const {
  return formatted("{}/{}", build_id_path(build_id_cache, id), leaf);
}

std::optional<ElfFile> open_with_build_id(const std::string& path, const BuildId& id) {
  auto file = ElfFile::open(open_regular_file(path));
  if (file && file->build_id() == id) return file;
  return std::nullopt;
}

std::optional<ElfFile> find_debug_file(const ElfFile& binary, const std::string& path,
                                       const SymbolDirectories& directories,
                                       const std::function<bool(const ElfFile&)>& serves) {
  const BuildId id = binary.build_id();
  const auto link = read_debug_link(binary);
  const std::string system = formatted("{}{}", directories.root, kSystemDebugDirectory);
  std::vector<std::string> candidates;
  if (!id.empty()) {
    candidates = {build_id_path(system, id) + ".debug", directories.cached(id, "debug"),
                  system + path + ".debug", system + path};
  }
  if (link) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    candidates.push_back(directories.root + folder + link->name);
    candidates.push_back(directories.root + folder + ".debug/" + link->name);
    candidates.push_back(system + folder + link->name);
  }
  for (const std::string& candidate : candidates) {
    auto file = open_with_build_id(candidate, id);
    if (!file || !serves(*file)) continue;
    if (!id.empty() || checksum_of(file->fd()) == link->checksum) return file;
  }
  return std::nullopt;
}

std::vector<std::string> shared_debug_candidates(const std::string& binary_path,
                                                 const std::string& link, const BuildId& id,
                                                 const SymbolDirectories& directories) {
  const std::string system = formatted("{}{}", directories.root, kSystemDebugDirectory);
  const std::string folder =
      link.starts_with('/') ? "" : binary_path.substr(0, binary_path.rfind('/') + 1);
  return {directories.root + folder + link, build_id_path(system, id) + ".debug",
          formatted("{}/.dwz/{}", system, base_name(link)), system + folder + link};
}

}  // namespace reperf
