#include "symbols/finding/file_finder.h"

#include <unistd.h>
#include <cerrno>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/content_id.h"
#include "symbols/finding/file_check.h"
#include "symbols/finding/file_tree.h"

namespace reperf {
namespace {

std::unique_ptr<ElfFile> on_heap(std::optional<ElfFile> file) {
  return file ? std::make_unique<ElfFile>(std::move(*file)) : nullptr;
}

std::optional<ElfFile> elf_with_identity(UniqueFd fd, const BuildId& id) {
  auto file = ElfFile::open(std::move(fd));
  return file && has_identity(*file, id) ? std::move(file) : std::nullopt;
}

}  // namespace

std::string attachment_name(const BinaryIdentity& binary) {
  if (const auto zip = zip_holding(binary)) return attachment_name(*zip);
  if (!binary.build_id.empty()) return binary.build_id.hex();
  return binary.kind == BinaryKind::file ? formatted("{}@{}", binary.path, binary.file.inode)
                                         : binary.path;
}

std::string debug_attachment_name(const BinaryIdentity& binary) {
  const std::string member = zip_holding(binary) ? formatted("+{}", raw(binary.start)) : "";
  return attachment_name(binary) + member + ".debug";
}

std::string shared_debug_attachment_name(const BuildId& id) { return id.hex() + ".debug"; }

FileFinder::Found FileFinder::find_binary(const BinaryIdentity& binary) const {
  if (binary.kind != BinaryKind::file && binary.kind != BinaryKind::vdso) return {};
  if (const auto zip = zip_holding(binary))
    return {ElfFile::open_member(find_zip(*zip), FileOffset{raw(binary.start)}, binary.length)};
  if (auto packed = ElfFile::open(options_.open_attachment(attachment_name(binary))))
    return {std::move(packed)};
  return binary.kind == BinaryKind::file ? find_file(binary) : Found{find_vdso(binary)};
}

bool FileFinder::is_unchanged(int fd, const BinaryIdentity& binary) const {
  // The user vouches for the files in a copy of another machine's root.
  if (!options_.directories.root.empty()) return true;
  // A file can be overwritten in place, which keeps its inode.
  if (origin_.predates(file_status(fd).st_mtim)) return false;
  return binary.file.known() ? is_same_file(fd, binary.file) : origin_.is_this_host();
}

bool FileFinder::is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const {
  return binary.build_id.empty() ? is_unchanged(file.fd(), binary)
                                 : has_identity(file, binary.build_id);
}

bool FileFinder::may_still_run(const BinaryIdentity& binary) const {
  if (binary.mapped_by == Pid::none || !options_.directories.root.empty()) return false;
  return binary.build_id.empty() ? binary.file.known()
                                 : origin_.is_this_host() || origin_.is_running_kernel();
}

u64 FileFinder::narrow_to_zip_member(BinaryIdentity& file, FileOffset offset) const {
  if (offset == FileOffset{0} || (!file.build_id.empty() && !is_content_id(file.build_id)))
    return 0;
  zips_.narrow(file, offset, attachment_name(file), [&] { return find_zip(file); });
  return raw(file.start);
}

UniqueFd FileFinder::find_zip(const BinaryIdentity& zip) const {
  const BuildId& id = zip.build_id;
  UniqueFd found = options_.open_attachment(attachment_name(zip));
  if (found) return is_elf(found.get()) ? UniqueFd() : std::move(found);
  // True once the search is over, which it also is if the recorded file proves to be no zip.
  const auto settles = [&](UniqueFd fd) {
    if (!fd || (id.empty() && !is_unchanged(fd.get(), zip))) return false;
    const auto directory = is_elf(fd.get()) ? std::nullopt : ZipDirectory::read(fd.get());
    if (directory && (id.empty() || identify_zip(*directory) == id)) found = std::move(fd);
    return found || id.empty();
  };
  if (settles(open_regular_file(options_.directories.root + zip.path))) return found;
  if (!id.empty() && settles(open_regular_file(options_.directories.cached(id, "zip"))))
    return found;
  if (may_still_run(zip)) offer_files_of_process(zip.mapped_by, zip.path, settles);
  return found;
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

  if (file && file->has_code() && is_recorded_file(*file, binary)) return {std::move(file)};

  const BuildId& id = binary.build_id;
  if (!file && is_content_id(id) && find_zip(binary)) return {};
  auto copy =
      id.empty() ? std::nullopt
                 : elf_with_identity(open_regular_file(options_.directories.cached(id, "elf")), id);
  // Under --symfs, the user may have put the file as it was before it was stripped.
  if (is_content_id(id) && file && !options_.directories.root.empty() &&
      !(copy && richness(*copy, DebugNeed::symbols) > 0))
    return {std::move(file)};
  if (copy) {
    return {std::move(copy),
            present ? formatted("{} {}; its names come from the copy in {}.", printable(path),
                                trouble, options_.directories.build_id_cache)
                    : ""};
  }

  if (auto other = find_elsewhere(binary)) return {std::move(other)};
  // A debug file may have been put in its binary's place.
  if (file && is_recorded_file(*file, binary)) return {std::move(file)};
  // Programs map data files too.
  if (present && !file && id.empty()) return {};
  const bool is_build_id = !id.empty() && !is_content_id(id);
  return {
      std::nullopt,
      formatted(
          "{} {}, so its addresses have no names. Put the recorded file{} there or under --symfs.",
          printable(path), trouble, is_build_id ? formatted(" (build id {})", id.hex()) : "")};
}

std::optional<ElfFile> FileFinder::find_elsewhere(const BinaryIdentity& binary) const {
  std::optional<ElfFile> found;
  if (may_still_run(binary)) {
    offer_files_of_process(binary.mapped_by, binary.path, [&](UniqueFd fd) {
      found = ElfFile::open(std::move(fd));
      if (found && !is_recorded_file(*found, binary)) found.reset();
      return found.has_value();
    });
  }
  const BuildId& id = binary.build_id;
  if (found || id.empty() || is_content_id(id)) return found;
  if (options_.debuginfod)
    found = elf_with_identity(options_.debuginfod->find_executable(id, binary.path), id);
  if (found) return found;
  DebugSearch search(id);
  search_for_debug(search, binary, id);
  return search.take();
}

void FileFinder::search_for_debug(DebugSearch& search, const BinaryIdentity& binary,
                                  const BuildId& id) const {
  const SymbolDirectories& directories = options_.directories;
  search.consider(options_.open_attachment(debug_attachment_name(binary)));
  search.look_in(FileTree(directories.root), binary.path);
  // A binary without a build id is in the cache under its content id.
  if (const BuildId& key = id.empty() ? binary.build_id : id; !key.empty())
    search.consider(open_regular_file(directories.cached(key, "debug")));
  if (!id.empty()) {
    search.consider(open_regular_file(directories.root + binary.path));
    search.consider(open_regular_file(directories.cached(id, "elf")));
  }
  if (search.is_met() || binary.kind != BinaryKind::file) return;
  if (const auto tree =
          may_still_run(binary) ? FileTree::of_process(binary.mapped_by) : std::nullopt)
    search.look_in(*tree, binary.path);
  if (!search.is_met() && options_.debuginfod)
    search.consider(options_.debuginfod->find_debug_file(id, binary.path));
}

std::optional<ElfFile> FileFinder::find_vdso(const BinaryIdentity& binary) const {
  // A 32-bit process has another image than ours.
  auto image = binary.path == "[vdso32]" ? std::nullopt : ElfFile::from_memory(own_vdso());
  if (binary.build_id.empty()) return origin_.is_running_kernel() ? std::move(image) : std::nullopt;
  if (image && image->build_id() == binary.build_id) return image;
  return open_with_build_id(options_.directories.cached(binary.build_id, "vdso"), binary.build_id);
}

std::unique_ptr<ElfFile> FileFinder::find_debug(const ElfFile& file, const BinaryIdentity& binary,
                                                DebugNeed need) const {
  DebugSearch search(file, need);
  if (need == DebugNeed::dwarf && search.is_met()) return nullptr;
  search_for_debug(search, binary, file.build_id());
  return on_heap(search.take());
}

std::unique_ptr<ElfFile> FileFinder::find_shared_debug(const BinaryIdentity& binary,
                                                       const std::string& path,
                                                       const BuildId& id) const {
  auto shared = elf_with_identity(options_.open_attachment(shared_debug_attachment_name(id)), id);
  for (const std::string& candidate :
       shared_debug_candidates(binary.path, path, id, options_.directories)) {
    if (!shared) shared = open_with_build_id(candidate, id);
  }
  if (!shared && options_.debuginfod)
    shared = elf_with_identity(options_.debuginfod->find_debug_file(id, path), id);
  return on_heap(std::move(shared));
}

}  // namespace reperf
