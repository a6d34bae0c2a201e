#include "symbols/code/kernel_code.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

/// Empty unless the user has named the image.
std::string named_image(const Binary& kernel) {
  return kernel.identity().guest != Pid::none ? kernel.symbols().image
                                              : kernel.loader().options().vmlinux.value_or("");
}

/// The copy that came with the cached symbols, if those are in use.
std::optional<ElfFile> open_cached_kcore(const SymbolLoader& loader) {
  const SymbolDirectories& directories = loader.options().directories;
  const BuildId id = loader.origin().kernel_build_id();
  if (id.empty() || loader.kernel().source() != directories.cached(id, "kallsyms"))
    return std::nullopt;
  const std::optional<std::string> symbols = read_file(loader.kernel().source());
  const std::string copies = formatted("{}/{}", kcore_cache(directories.build_id_cache), id.hex());
  for (const std::string& name : list_directory(copies)) {
    const std::string copy = formatted("{}/{}/", copies, name);
    if (symbols && read_file(copy + "kallsyms") == symbols)
      return ElfFile::open(open_regular_file(copy + "kcore"));
  }
  return std::nullopt;
}

}  // namespace

std::string kcore_cache(const std::string& cache_root) { return cache_root + "/[kernel.kcore]"; }

std::optional<ElfFile> open_kernel_image(const Binary& binary, bool takes_memory) {
  if (binary.identity().kind == BinaryKind::kernel && !named_image(binary).empty())
    return open_vmlinux(named_image(binary));
  if (!takes_memory || binary.identity().guest != Pid::none) return std::nullopt;
  // The memory must be of the boot that the symbols are from.
  const std::optional<std::string>& list = binary.loader().options().kallsyms;
  if (list && list->ends_with("kcore_dir/kallsyms"))
    return ElfFile::open(open_regular_file(list->substr(0, list->rfind('/')) + "/kcore"));
  if (list) return std::nullopt;
  if (!binary.loader().origin().is_running_kernel()) return open_cached_kcore(binary.loader());
  return ElfFile::open(open_regular_file("/proc/kcore"));
}

std::string kernel_image_name(const Binary& kernel) {
  const SymbolLoader& loader = kernel.loader();
  std::string path = named_image(kernel);
  if (const BuildId id = loader.origin().kernel_build_id();
      path.empty() && kernel.identity().guest == Pid::none && !id.empty()) {
    path = find_vmlinux(id, loader.origin().os_release(), loader.options().directories.root)
               .value_or("");
  }
  return path.empty() ? kernel.long_name() : printable(path);
}

}  // namespace reperf
