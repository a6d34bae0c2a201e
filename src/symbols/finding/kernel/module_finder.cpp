#include "symbols/finding/kernel/module_finder.h"

#include <filesystem>
#include "base/strings/formatted.h"
#include "symbols/finding/debug/debug_files.h"
#include "symbols/finding/file_finder.h"

namespace reperf {
namespace {

bool module_serves(const ModuleFile& file, ModuleNeed need) {
  const ElfFile& elf = file.elf();
  switch (need) {
    case ModuleNeed::symbols: return file.symbols()->size() > 0;
    case ModuleNeed::code:
      return std::ranges::any_of(elf.sections(), [](const ElfSection& section) {
        return (section.header.sh_flags & SHF_EXECINSTR) != 0 &&
               section.header.sh_type != SHT_NOBITS;
      });
    case ModuleNeed::dwarf: break;
  }
  return has_dwarf(elf);
}

}  // namespace

void ModuleFinder::list_installed() const {
  namespace fs = std::filesystem;
  // Debian's kernels have 4,000 modules.
  constexpr size_t kMostEntries = 200'000;
  const std::string& release = origin_.os_release();
  if (release.empty() || release.starts_with('.') || release.find('/') != std::string::npos) return;
  for (const char* prefix : {"", "/usr", "/usr/lib/debug", "/usr/lib/debug/usr"}) {
    std::error_code error;
    size_t count = 0;
    for (fs::recursive_directory_iterator entry(
             formatted("{}{}/lib/modules/{}", options_.directories.root, prefix, release),
             fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::recursive_directory_iterator() && ++count <= kMostEntries;
         entry.increment(error)) {
      std::string name = entry->path().filename();
      const size_t suffix = name.find(".ko");
      if (suffix == std::string::npos) continue;
      std::ranges::replace(name, '-', '_');
      installed_[formatted("[{}]", name.substr(0, suffix))].insert(entry->path());
    }
  }
}

std::vector<std::string> ModuleFinder::candidates(const BinaryIdentity& module) const {
  const SymbolDirectories& directories = options_.directories;
  std::vector<std::string> paths;
  if (module.path.starts_with('/')) {
    const std::string plain = directories.root + module.path.substr(0, module.path.rfind(".ko"));
    paths.push_back(directories.root + module.path);
    for (const char* suffix : {".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug"}) {
      if (plain + suffix != paths.front()) paths.push_back(plain + suffix);
    }
  }
  if (module.build_id.hex().size() > 2) {
    paths.push_back(directories.cached(module.build_id, "elf"));
    paths.push_back(directories.cached(module.build_id, "debug"));
    paths.push_back(directories.root + system_debug_path(module.build_id));
  }
  listing_.run([&] { list_installed(); });
  if (const auto found = installed_.find(module.short_name); found != installed_.end())
    paths.insert(paths.end(), found->second.begin(), found->second.end());
  return paths;
}

bool ModuleFinder::is_recorded_file(const ModuleFile& file, const timespec& changed,
                                    const BinaryIdentity& module) const {
  if (!module.build_id.empty()) return file.elf().build_id() == module.build_id;
  const std::string& release = origin_.os_release();
  if (!release.empty() && !file.release().empty() && file.release() != release) return false;
  // The user vouches for the files in a copy of another machine's root.
  return !options_.directories.root.empty() ||
         (origin_.is_running_kernel() && !origin_.predates(changed));
}

std::optional<ModuleFile> ModuleFinder::find(const BinaryIdentity& module, ModuleNeed need) const {
  if (module.kind != BinaryKind::module || module.guest != Pid::none) return std::nullopt;
  for (const std::string& name : {attachment_name(module), debug_attachment_name(module)}) {
    auto file = ModuleFile::open(options_.open_attachment(name));
    if (file && module_serves(*file, need)) return file;
  }
  const auto accept = [&](UniqueFd fd) -> std::optional<ModuleFile> {
    if (!fd) return std::nullopt;
    // A package gives its files the modification times of their build, so this is the later one.
    const timespec changed = file_status(fd.get()).st_ctim;
    auto file = ModuleFile::open(std::move(fd));
    if (file && is_recorded_file(*file, changed, module) && module_serves(*file, need)) return file;
    return std::nullopt;
  };
  for (const std::string& path : candidates(module)) {
    if (auto file = accept(open_regular_file(path))) return file;
  }
  if (!options_.debuginfod || module.build_id.empty()) return std::nullopt;
  return accept(need == ModuleNeed::code
                    ? options_.debuginfod->find_executable(module.build_id, module.path)
                    : options_.debuginfod->find_debug_file(module.build_id, module.path));
}

void ModuleFinder::collect(const BinaryIdentity& module, std::vector<Attachment>& files) const {
  const auto code = find(module, ModuleNeed::code);
  if (code) files.push_back({attachment_name(module), code->elf().share()});
  if (code && module_serves(*code, ModuleNeed::dwarf)) return;
  auto debug = find(module, ModuleNeed::dwarf);
  if (!debug && !(code && module_serves(*code, ModuleNeed::symbols)))
    debug = find(module, ModuleNeed::symbols);
  if (debug) files.push_back({debug_attachment_name(module), debug->elf().share()});
}

}  // namespace reperf
