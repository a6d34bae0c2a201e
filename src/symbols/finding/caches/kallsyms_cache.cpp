#include "symbols/finding/caches/kallsyms_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/files/file.h"
#include "base/files/mapping.h"
#include "base/strings/formatted.h"

#include "kernel/machine/running_kernel.h"
#include "symbols/finding/caches/own_cache.h"

namespace reperf {
namespace {

/// A new layout takes a new name, so that releases can share a directory.
constexpr std::string_view kFileName = "kallsyms.v2";

std::string cache_key(const KernelAnchor& anchor, const std::vector<KernelModule>& modules) {
  const std::string boot = read_line("/proc/sys/kernel/random/boot_id");
  if (boot.empty()) return {};
  std::string key = formatted("{} {:x}", boot, raw(anchor.address));
  for (const KernelModule& module : modules) {
    key += formatted(" {} {:x} {} {}", module.name, raw(module.start), module.size,
                     module.build_id.hex());
  }
  return key;
}

std::optional<KernelSymbols> read_cache(const std::string& path, std::string_view key) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  const struct stat status = file_status(fd.get());
  if (status.st_uid != ::geteuid()) return std::nullopt;
  // Safe to map: it is only ever replaced, never rewritten.
  const auto mapping = std::make_shared<const Mapping>(
      Mapping::create(fd.get(), status.st_size, PROT_READ, MAP_PRIVATE));
  try {
    ByteCursor in(mapping->bytes(), ByteOrder::native);
    if (in.read_c_string() == key) return KernelSymbols::decode(in, mapping);
  } catch (const Malformed&) {
    // Damaged: it is rebuilt like a stale one.
  }
  return std::nullopt;
}

}  // namespace

KernelSymbols load_running_kernel_symbols(const std::string& cache_directory,
                                          const std::vector<KernelModule>& modules) {
  const KernelAnchor anchor = running_kernel_anchor();
  if (anchor.address == Address{}) return {};
  const std::string key = cache_directory.empty() ? "" : cache_key(anchor, modules);
  const std::string path = formatted("{}/{}", cache_directory, kFileName);
  if (!key.empty()) {
    if (auto cached = read_cache(path, key)) return std::move(*cached);
  }
  KernelSymbols symbols = parse_kallsyms(read_file("/proc/kallsyms").value_or(""));
  if (key.empty() || symbols.empty()) return symbols;
  ByteWriter out;
  out.write_padded(key, 1);
  symbols.encode(out);
  write_own_cache(cache_directory, kFileName, out.bytes());
  return symbols;
}

}  // namespace reperf
