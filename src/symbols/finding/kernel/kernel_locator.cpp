#include "symbols/finding/kernel/kernel_locator.h"

#include <cerrno>

#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/caches/kallsyms_cache.h"
#include "symbols/finding/file_finder.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

KernelSymbols read_named_vmlinux(const std::string& path, const BuildId& recorded) {
  const ElfFile image = open_vmlinux(path);
  if (!recorded.empty() && image.build_id() != recorded) {
    throw Error(formatted("'{}' is not the recorded kernel, whose build id is {}", printable(path),
                          recorded.hex()),
                "Name that kernel's image, or its symbol list with --kallsyms.");
  }
  return read_vmlinux_symbols(image);
}

std::string bare_module_name(const BinaryIdentity& module) {
  return module.short_name.substr(1, module.short_name.size() - 2);
}

}  // namespace

KernelLocator::KernelLocator(const SymbolOptions& options, const RecordingOrigin& origin)
    : options_(options), origin_(origin), modules_(options, origin) {
  if (options.kallsyms)
    found_ = {.symbols = read_named_kallsyms(*options.kallsyms), .source = *options.kallsyms};
  if (!options.vmlinux) return;
  // An image has no modules, so those of a list that was named too are kept.
  KernelSymbols image = read_named_vmlinux(*options.vmlinux, origin.kernel_build_id());
  if (found_) image.modules = std::move(found_->symbols.modules);
  found_ = {.symbols = std::move(image), .source = *options.vmlinux};
}

const KernelLocator::Found& KernelLocator::found() const {
  searching_.run([&] {
    if (!found_) found_ = search();
  });
  return *found_;
}

KernelLocator::Found KernelLocator::search() const {
  const SymbolDirectories& directories = options_.directories;
  if (const UniqueFd packed = options_.open_attachment(std::string(kKallsymsAttachment)))
    return {.symbols = parse_kallsyms(read_text(packed.get())),
            .as_recorded = true,
            .source = "the recording"};
  if (origin_.is_running_kernel()) {
    const std::vector<KernelModule> modules = running_modules();
    return {
        load_running_kernel_symbols(directories.own_cache, modules), modules,
        formatted(
            "Kernel addresses have no names, since /proc/kallsyms hides them from this user. {}",
            fix_for_hidden_addresses()),
        false, "/proc/kallsyms"};
  }
  Found found{.problem =
                  "Kernel addresses have no names, since the recording is not known to be of the "
                  "running kernel. Name its symbols with --kallsyms or --vmlinux."};
  const BuildId id = origin_.kernel_build_id();
  if (id.empty()) return found;
  found.source = directories.cached(id, "kallsyms");
  found.symbols = parse_kallsyms(read_file(found.source).value_or(""));
  if (!found.symbols.empty() || !options_.looks_for_vmlinux) return found;
  if (const auto path = find_vmlinux(id, origin_.os_release(), directories.root)) {
    found.source = *path;
    found.symbols = read_vmlinux_symbols(open_vmlinux(*path));
  }
  return found;
}

LoadedSymbols KernelLocator::load_kernel(const BinaryIdentity& binary) const {
  const Found& kernel = found();
  if (kernel.symbols.empty()) return {.problem = kernel.problem};
  const auto landmark = kernel.symbols.landmarks.find(binary.landmark);
  if (binary.landmark_address != Address{} && landmark != kernel.symbols.landmarks.end()) {
    return {kernel.symbols.image, landmark->second - binary.landmark_address};
  }
  if (options_.kallsyms || kernel.as_recorded) return {kernel.symbols.image};
  return {kernel.symbols.image, 0,
          "Kernel names are right only if the kernel has not moved since the recording, which does "
          "not say where it was loaded."};
}

bool KernelLocator::is_in_locking_text(u64 place) const {
  const auto& landmarks = found().symbols.landmarks;
  const auto lies_between = [&](std::string_view first, std::string_view last) {
    const auto start = landmarks.find(first);
    const auto end = landmarks.find(last);
    return start != landmarks.end() && end != landmarks.end() && raw(start->second) <= place &&
           place < raw(end->second);
  };
  return lies_between("__sched_text_start", "__sched_text_end") ||
         lies_between("__lock_text_start", "__lock_text_end");
}

LoadedSymbols KernelLocator::load_module(const BinaryIdentity& binary) const {
  LoadedSymbols listed = listed_module(binary);
  if (listed.table) return listed;
  if (const auto file = modules_.find(binary, ModuleNeed::symbols)) return {file->symbols()};
  if (found().symbols.empty()) return {.problem = found().problem};
  return {.problem = formatted("The module {} {}, so its addresses have no names. Name a list "
                               "saved in the recorded boot with --kallsyms, or put its .ko file in "
                               "/lib/modules, here or under --symfs.",
                               printable(bare_module_name(binary)), listed.problem)};
}

std::shared_ptr<const SourceMap> KernelLocator::load_module_sources(
    const BinaryIdentity& binary) const {
  const auto file = modules_.find(binary, ModuleNeed::dwarf);
  return file ? file->source_map() : nullptr;
}

bool KernelLocator::lists(const BinaryIdentity& module) const {
  return listed_module(module).table != nullptr;
}

LoadedSymbols KernelLocator::listed_module(const BinaryIdentity& binary) const {
  const std::string name = bare_module_name(binary);
  const Found& kernel = found();
  const auto table = kernel.symbols.modules.find(name);
  const auto unnamed = [](std::string reason) {
    return LoadedSymbols{.problem = std::move(reason)};
  };
  if (kernel.symbols.empty() || table == kernel.symbols.modules.end())
    return unnamed("is not among the kernel's symbols");
  if (!kernel.running_modules) {
    // A saved list does not say where modules began, so it serves only if this one has not moved.
    const bool in_place =
        table->second->size() > 0 &&
        (*table->second)[SymbolIndex{0}].start - raw(binary.start) < binary.length;
    return in_place ? LoadedSymbols{table->second, raw(binary.start)}
                    : unnamed("was loaded elsewhere than the symbol list says");
  }
  for (const KernelModule& module : *kernel.running_modules) {
    if (module.name == name && (binary.build_id.empty() || binary.build_id == module.build_id))
      return {table->second, raw(module.start)};
  }
  return unnamed("has changed since the recording");
}

}  // namespace reperf
