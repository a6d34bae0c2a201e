#include "symbols/finding/debug/debug_files.h"

#include <zlib.h>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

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

std::string build_id_path(std::string_view directory, std::string_view hex) {
  return formatted("{}/.build-id/{}/{}", directory, hex.substr(0, 2),
                   hex.substr(std::min<size_t>(2, hex.size())));
}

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
  return formatted("{}/{}", build_id_path(build_id_cache, id.hex()), leaf);
}

std::string system_debug_path(const BuildId& id) {
  return build_id_path(kSystemDebugDirectory, id.hex()) + ".debug";
}

std::optional<ElfFile> open_with_build_id(const std::string& path, const BuildId& id) {
  auto file = ElfFile::open(open_regular_file(path));
  if (file && file->build_id() == id) return file;
  return std::nullopt;
}

DebugSearch::DebugSearch(const ElfFile& binary, DebugNeed need)
    : binary_(&binary),
      id_(binary.build_id()),
      need_(need),
      best_richness_(richness(binary, need)) {
  const ElfSection* section = binary.find_section(".gnu_debuglink");
  const std::string bytes = section != nullptr ? binary.contents(*section) : "";
  const std::string_view name = until_nul(bytes);
  const size_t checksum_at = round_up(name.size() + 1, sizeof(u32));
  if (checksum_at + sizeof(u32) > bytes.size()) return;
  link_name_ = base_name(name);
  link_checksum_ = load<u32>(&bytes[checksum_at], binary.order());
}

void DebugSearch::consider(UniqueFd fd) {
  if (id_.empty() && link_name_.empty()) return;
  auto file = ElfFile::open(std::move(fd));
  if (!file || file->build_id() != id_ || richness(*file, need_) <= best_richness_) return;
  if (binary_ != nullptr && !may_be_same_build(*file, *binary_)) return;
  if (id_.empty() && checksum_of(file->fd()) != link_checksum_) return;
  best_richness_ = richness(*file, need_);
  best_ = std::move(file);
}

void DebugSearch::look_in(const FileTree& tree, const std::string& path) {
  const std::string system(kSystemDebugDirectory);
  const std::string inner = tree.inner_path(without_deleted_suffix(path));
  const std::string folder = inner.substr(0, inner.rfind('/') + 1);
  // Without a link, the customary name is worth a try.
  const std::string name =
      link_name_.empty() ? formatted("{}.debug", base_name(inner)) : link_name_;
  std::vector<std::string> places{folder + name, folder + ".debug/" + name, system + folder + name};
  if (!id_.empty()) {
    places.insert(places.begin(), system_debug_path(id_));
    if (!link_name_.empty()) places.push_back(system + inner + ".debug");
    places.push_back(system + inner);
  }
  for (const std::string& place : places) consider(tree.open(place));
}

std::vector<std::string> shared_debug_candidates(const std::string& binary_path,
                                                 const std::string& link, const BuildId& id,
                                                 const SymbolDirectories& directories) {
  const std::string system = formatted("{}{}", directories.root, kSystemDebugDirectory);
  const std::string folder =
      link.starts_with('/') ? "" : binary_path.substr(0, binary_path.rfind('/') + 1);
  return {directories.root + folder + link, build_id_path(system, id.hex()) + ".debug",
          formatted("{}/.dwz/{}", system, base_name(link)), system + folder + link,
          directories.cached(id, "debug")};
}

}  // namespace reperf
