#include "symbols/code/kernel_code.h"

#include "base/text.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/vmlinux.h"

namespace reperf {
namespace {

/// Empty unless the user has named the image.
std::string named_image(const Binary& kernel) {
  return kernel.identity().guest != Pid::none ? kernel.symbols().image
                                              : kernel.loader().options().vmlinux.value_or("");
}

}  // namespace

std::optional<ElfFile> open_kernel_image(const Binary& binary, bool takes_memory) {
  if (binary.identity().kind == BinaryKind::kernel && !named_image(binary).empty())
    return open_vmlinux(named_image(binary));
  if (!takes_memory || binary.identity().guest != Pid::none) return std::nullopt;
  // The memory must be of the boot that the symbols are from.
  const std::optional<std::string>& list = binary.loader().options().kallsyms;
  if (list && list->ends_with("kcore_dir/kallsyms"))
    return ElfFile::open(open_regular_file(list->substr(0, list->rfind('/')) + "/kcore"));
  if (list || !binary.loader().origin().is_running_kernel()) return std::nullopt;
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
