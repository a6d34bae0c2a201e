#include "symbols/finding/kallsyms_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/formatted.h"
#include "base/mapping.h"
#include "base/replacing_file.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

/// A new layout takes a new name, so that releases can share a directory.
constexpr std::string_view kFileName = "kallsyms.v1";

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
  const Mapping mapping =
      Mapping::create(fd.get(), status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE);
  try {
    ByteCursor in(mapping.bytes(), ByteOrder::native);
    if (in.read_c_string() == key) return KernelSymbols::decode(in);
  } catch (const Malformed&) {
    // Damaged: it is rebuilt like a stale one.
  }
  return std::nullopt;
}

/// Creates the directory, but only inside one of our own: under sudo, HOME may be someone else's.
bool make_own_directory(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) return status.st_uid == ::geteuid();
  const size_t slash = path.rfind('/');
  return slash != 0 && slash != std::string::npos && make_own_directory(path.substr(0, slash)) &&
         ::mkdir(path.c_str(), 0700) == 0;
}

void write_cache(const std::string& directory, const std::string& path, std::string_view key,
                 const KernelSymbols& symbols) {
  if (!make_own_directory(directory)) return;

  ByteWriter out;
  out.write_padded(key, 1);
  symbols.encode(out);
  try {
    ReplacingFile file(path, kPrivateMode, Inherits::nothing);
    file.write(out.bytes());
    file.publish();
  } catch (const Error&) {
    // This only costs the next run some time, so it is not reported.
  }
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
  if (!key.empty() && !symbols.empty()) write_cache(cache_directory, path, key, symbols);
  return symbols;
}

}  // namespace reperf
