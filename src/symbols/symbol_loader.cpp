#include "symbols/symbol_loader.h"

#include <cerrno>
#include <tuple>

#include "base/formatted.h"
#include "base/text.h"
#include "kernel/permissions.h"
#include "symbols/elf_symbols.h"
#include "symbols/file_check.h"
#include "symbols/kallsyms_cache.h"

namespace reperf {
namespace {

bool is_later(const timespec& a, const timespec& b) {
  return std::tie(a.tv_sec, a.tv_nsec) > std::tie(b.tv_sec, b.tv_nsec);
}

LoadedSymbols single_symbol(const BinaryIdentity& binary) {
  SymbolTableBuilder builder;
  builder.add(0, binary.length, 0, builder.add_name(binary.path), Binding::global);
  return {builder.finish()};
}

}  // namespace

SymbolLoader::SymbolLoader(SymbolOptions options, RecordingOrigin origin)
    : options_(std::move(options)), origin_(std::move(origin)) {}

LoadedSymbols SymbolLoader::load(const BinaryIdentity& binary) const {
  switch (binary.kind) {
    case BinaryKind::file: return load_file(binary);
    case BinaryKind::vdso: return load_vdso(binary);
    case BinaryKind::kernel: return load_kernel(binary);
    case BinaryKind::module: return load_module(binary);
    case BinaryKind::generated: return single_symbol(binary);
    case BinaryKind::unknown:
    case BinaryKind::anonymous: break;
  }
  return {};
}

LoadedSymbols SymbolLoader::symbols_of(const ElfFile& file, const std::string& path) const {
  std::optional<ElfFile> debug;
  if (file.find_section_of_type(SHT_SYMTAB) == nullptr) {
    debug = find_debug_file(file, path, options_.directories);
  }
  return {read_elf_symbols(file, debug ? &*debug : nullptr)};
}

bool SymbolLoader::is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const {
  if (!binary.build_id.empty()) return file.build_id() == binary.build_id;
  // A file can be overwritten in place, which keeps its inode.
  if (is_later(file_status(file.fd()).st_mtim, origin_.written)) return false;
  return binary.file.known() ? is_same_file(file.fd(), binary.file) : made_on_this_host();
}

LoadedSymbols SymbolLoader::load_file(const BinaryIdentity& binary) const {
  const std::string path = options_.directories.root + binary.path;
  UniqueFd fd = open_regular_file(path);
  std::string trouble =
      fd ? "has changed since the recording" : formatted("cannot be read ({})", errno_text(errno));
  const bool present = static_cast<bool>(fd);
  const auto file = ElfFile::open(std::move(fd));
  if (file && is_recorded_file(*file, binary)) return symbols_of(*file, binary.path);
  if (present && !file && binary.build_id.empty()) trouble = "is not an ELF binary";

  if (!binary.build_id.empty()) {
    if (const auto copy = open_with_build_id(options_.directories.cached(binary.build_id, "elf"),
                                             binary.build_id)) {
      LoadedSymbols symbols = symbols_of(*copy, binary.path);
      if (present) {
        symbols.problem = formatted("{} {}; its names come from the copy in {}.", printable(path),
                                    trouble, options_.directories.build_id_cache);
      }
      return symbols;
    }
  }
  const std::string wanted =
      binary.build_id.empty() ? "" : formatted(" (build id {})", binary.build_id.hex());
  return {
      .problem = formatted(
          "{} {}, so its addresses have no names. Restore the recorded file{}, or record again.",
          printable(path), trouble, wanted)};
}

LoadedSymbols SymbolLoader::load_vdso(const BinaryIdentity& binary) const {
  auto image = ElfFile::from_memory(own_vdso());
  const bool is_ours = binary.build_id.empty() ? made_on_running_kernel() && binary.path == "[vdso]"
                                               : image && image->build_id() == binary.build_id;
  if (!is_ours) {
    if (binary.build_id.empty()) return {};
    image =
        open_with_build_id(options_.directories.cached(binary.build_id, "vdso"), binary.build_id);
  }
  return image ? symbols_of(*image, binary.path) : LoadedSymbols{};
}

bool SymbolLoader::made_on_this_host() const {
  const SystemNames here = system_names();
  return origin_.hostname == here.hostname && origin_.os_release == here.release;
}

bool SymbolLoader::made_on_running_kernel() const {
  return origin_.kernel_build_id.empty() ? made_on_this_host()
                                         : origin_.kernel_build_id == running_kernel_build_id();
}

const SymbolLoader::Kernel& SymbolLoader::kernel() const {
  std::call_once(kernel_loading_, [&] {
    kernel_.running = made_on_running_kernel();
    if (kernel_.running) {
      kernel_.running_modules = running_modules();
      kernel_.symbols =
          load_running_kernel_symbols(options_.directories.own_cache, kernel_.running_modules);
      if (!kernel_.symbols.empty()) return;
      kernel_.problem = formatted(
          "Kernel addresses have no names, since /proc/kallsyms hides them from this user. {}",
          show_kernel_addresses());
      return;
    }
    if (!origin_.kernel_build_id.empty()) {
      const std::string copy = options_.directories.cached(origin_.kernel_build_id, "kallsyms");
      kernel_.symbols = parse_kallsyms(read_file(copy).value_or(""));
    }
    if (kernel_.symbols.empty()) {
      kernel_.problem =
          "Kernel addresses have no names, since the recording was made on another kernel.";
    }
  });
  return kernel_;
}

LoadedSymbols SymbolLoader::load_kernel(const BinaryIdentity& binary) const {
  if (binary.mode != CpuMode::kernel) return {};
  const Kernel& found = kernel();
  if (found.symbols.empty()) return {.problem = found.problem};
  const auto landmark = found.symbols.landmarks.find(binary.landmark);
  if (binary.landmark_address == Address{} || landmark == found.symbols.landmarks.end()) {
    return {found.symbols.image, 0,
            "Kernel names are right only if the machine has not restarted since the recording, "
            "which does not say where the kernel was loaded."};
  }
  return {found.symbols.image, landmark->second - binary.landmark_address};
}

LoadedSymbols SymbolLoader::load_module(const BinaryIdentity& binary) const {
  if (binary.mode != CpuMode::kernel) return {};
  const Kernel& found = kernel();
  if (found.symbols.empty()) return {.problem = found.problem};
  const std::string name = binary.short_name.substr(1, binary.short_name.size() - 2);
  const auto table = found.symbols.modules.find(name);
  const auto unnamed = [&](std::string_view reason) {
    return LoadedSymbols{.problem = formatted("The module {} {}, so its addresses have no names.",
                                              printable(name), reason)};
  };
  if (table == found.symbols.modules.end()) return unnamed("is not among the kernel's symbols");
  // A saved list says nothing of where modules were; it is taken to be of the recorded boot.
  if (!found.running) return {table->second, raw(binary.start)};
  for (const KernelModule& module : found.running_modules) {
    if (module.name == name && (binary.build_id.empty() || binary.build_id == module.build_id)) {
      return {table->second, raw(module.start)};
    }
  }
  return unnamed("has changed since the recording");
}

}  // namespace reperf
