#include "symbols/finding/file_finder.h"

#include <unistd.h>
#include <cerrno>
#include "base/formatted.h"
#include "base/text.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/content_id.h"
#include "symbols/finding/file_check.h"

namespace reperf {
namespace {

std::unique_ptr<ElfFile> on_heap(std::optional<ElfFile> file) {
  return file ? std::make_unique<ElfFile>(std::move(*file)) : nullptr;
}

std::optional<ElfFile> elf_with_build_id(UniqueFd fd, const BuildId& id) {
  auto file = ElfFile::open(std::move(fd));
  return file && has_identity(*file, id) ? std::move(file) : std::nullopt;
}

bool serves(const ElfFile& file, DebugNeed need) {
  if (need == DebugNeed::symbols) return file.find_section_of_type(SHT_SYMTAB) != nullptr;
  return file.find_section(".debug_info") != nullptr ||
         file.find_section(".zdebug_info") != nullptr;
}

}  // namespace

std::string attachment_name(const BinaryIdentity& binary) {
  if (!binary.build_id.empty()) return binary.build_id.hex();
  return binary.kind == BinaryKind::file ? formatted("{}@{}", binary.path, binary.file.inode)
                                         : binary.path;
}

std::string debug_attachment_name(const BinaryIdentity& binary) {
  return attachment_name(binary) + ".debug";
}

std::string shared_debug_attachment_name(const BuildId& id) { return id.hex() + ".debug"; }

FileFinder::Found FileFinder::find_binary(const BinaryIdentity& binary) const {
  if (binary.kind != BinaryKind::file && binary.kind != BinaryKind::vdso) return {};
  if (auto packed = ElfFile::open(options_.open_attachment(attachment_name(binary))))
    return {std::move(packed)};
  return binary.kind == BinaryKind::file ? find_file(binary) : Found{find_vdso(binary)};
}

bool FileFinder::is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const {
  if (!binary.build_id.empty()) return has_identity(file, binary.build_id);
  // The user vouches for the files in a copy of another machine's root.
  if (!options_.directories.root.empty()) return true;
  // A file can be overwritten in place, which keeps its inode.
  if (origin_.predates(file_status(file.fd()).st_mtim)) return false;
  return binary.file.known() ? is_same_file(file.fd(), binary.file) : origin_.is_this_host();
}

FileFinder::Found FileFinder::find_file(const BinaryIdentity& binary) const {
  const std::string path = options_.directories.root + binary.path;
  if (binary.build_id == missed_build_id()) {
    return {std::nullopt,
            formatted("{} was overwritten or removed before the recorder could read it, so some of "
                      "its addresses have no names. Give each build a path of its own.",
                      printable(binary.path))};
  }
  UniqueFd fd = open_regular_file(path);
  const std::string trouble = fd ? (origin_.is_this_host() ? "has changed since the recording"
                                                           : "is not known to be the recorded file")
                                 : formatted("cannot be read ({})", errno_text(errno));
  const bool present = static_cast<bool>(fd);
  auto file = ElfFile::open(std::move(fd));
  if (file && is_recorded_file(*file, binary)) return {std::move(file)};

  const BuildId& id = binary.build_id;
  if (id.empty() && binary.file.known() && binary.mapped_by != Pid::none) {
    // If the process still runs, perhaps in a container, the file can be reached through its root.
    auto own = ElfFile::open(
        open_regular_file(formatted("/proc/{}/root{}", raw(binary.mapped_by), binary.path)));
    if (own && is_same_file(own->fd(), binary.file) &&
        !origin_.predates(file_status(own->fd()).st_mtim))
      return {std::move(own)};
  }
  // Programs map data files too.
  if (present && !file && id.empty()) return {};
  auto copy =
      id.empty() ? std::nullopt
                 : elf_with_build_id(open_regular_file(options_.directories.cached(id, "elf")), id);
  // Under --symfs, the user may have put the file as it was before it was stripped.
  if (is_content_id(id) && file && !options_.directories.root.empty() &&
      !(copy && serves(*copy, DebugNeed::symbols)))
    return {std::move(file)};
  if (copy) {
    return {std::move(copy),
            present ? formatted("{} {}; its names come from the copy in {}.", printable(path),
                                trouble, options_.directories.build_id_cache)
                    : ""};
  }
  const bool is_build_id = !id.empty() && !is_content_id(id);
  if (auto fetched =
          options_.debuginfod && is_build_id
              ? elf_with_build_id(options_.debuginfod->find_executable(id, binary.path), id)
              : std::nullopt)
    return {std::move(fetched)};
  return {
      std::nullopt,
      formatted(
          "{} {}, so its addresses have no names. Put the recorded file{} there or under --symfs.",
          printable(path), trouble, is_build_id ? formatted(" (build id {})", id.hex()) : "")};
}

std::optional<ElfFile> FileFinder::find_vdso(const BinaryIdentity& binary) const {
  auto image = ElfFile::from_memory(own_vdso());
  if (binary.build_id.empty()) return origin_.is_running_kernel() ? std::move(image) : std::nullopt;
  if (image && image->build_id() == binary.build_id) return image;
  return open_with_build_id(options_.directories.cached(binary.build_id, "vdso"), binary.build_id);
}

std::unique_ptr<ElfFile> FileFinder::find_debug(const ElfFile& file, const BinaryIdentity& binary,
                                                DebugNeed need) const {
  if (serves(file, need)) return nullptr;
  auto debug = ElfFile::open(options_.open_attachment(debug_attachment_name(binary)));
  if (!debug)
    debug = find_debug_file(file, binary.path, options_.directories,
                            [&](const ElfFile& candidate) { return serves(candidate, need); });
  if (!debug && options_.debuginfod && binary.kind == BinaryKind::file)
    debug = elf_with_build_id(options_.debuginfod->find_debug_file(file.build_id(), binary.path),
                              file.build_id());
  return on_heap(std::move(debug));
}

std::unique_ptr<ElfFile> FileFinder::find_shared_debug(const BinaryIdentity& binary,
                                                       const std::string& path,
                                                       const BuildId& id) const {
  auto shared = elf_with_build_id(options_.open_attachment(shared_debug_attachment_name(id)), id);
  for (const std::string& candidate :
       shared_debug_candidates(binary.path, path, id, options_.directories)) {
    if (!shared) shared = open_with_build_id(candidate, id);
  }
  if (!shared && options_.debuginfod)
    shared = elf_with_build_id(options_.debuginfod->find_debug_file(id, path), id);
  return on_heap(std::move(shared));
}

}  // namespace reperf
