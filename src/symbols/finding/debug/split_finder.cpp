#include "symbols/finding/debug/split_finder.h"

#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/debug/debug_files.h"

// An archive keeps all of a binary's .dwo files in one attachment, since there may be more of them
// than a process may open. Each follows its unit's id and its size, which are little-endian.

namespace reperf {
namespace {

constexpr size_t kArchivedHeaderSize = 2 * sizeof(u64);

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string compiled_path(const SplitLink& link) {
  return link.name.starts_with('/') || link.directory.empty()
             ? link.name
             : formatted("{}/{}", link.directory, link.name);
}

/// Where the compiler wrote it, and then where it would be if its build tree has moved with the
/// binary: each end of that path, in the binary's folder and those above.
std::vector<std::string> object_candidates(const std::string& binary, const SplitLink& link) {
  constexpr unsigned kMostFoldersUp = 4;
  constexpr unsigned kMostComponents = 12;
  const std::string path = compiled_path(link);
  std::vector<std::string> candidates{path};
  std::string_view folder = parent_of(binary);
  for (unsigned up = 0; up <= kMostFoldersUp; ++up, folder = parent_of(folder)) {
    std::string_view above = path;
    for (unsigned count = 0; count < kMostComponents && !above.empty(); ++count) {
      above = parent_of(above);
      candidates.push_back(formatted("{}/{}", folder, path.substr(above.size())));
    }
    if (folder.empty()) break;
  }
  return candidates;
}

std::vector<std::string> package_candidates(const std::string& binary, const BuildId& id) {
  const std::string_view name = base_name(binary);
  const std::string_view folder = parent_of(binary);
  std::vector<std::string> stems{binary, formatted("{}/.debug/{}", folder, name),
                                 "/usr/lib/debug" + binary};
  // Some builds name it without the library's suffix.
  if (const size_t dot = name.find('.'); dot != std::string_view::npos)
    stems.push_back(formatted("{}/{}", folder, name.substr(0, dot)));
  if (const std::string hex = id.hex(); hex.size() > 2)
    stems.push_back(build_id_path(kSystemDebugDirectory, hex));
  std::vector<std::string> candidates;
  for (const std::string& stem : stems)
    candidates.insert(candidates.end(), {stem + ".dwp", stem + ".debug.dwp"});
  return candidates;
}

}  // namespace

void SplitFinder::open_packages() {
  if (std::exchange(has_opened_, true)) return;
  const auto add = [&](UniqueFd fd) {
    auto file = ElfFile::open(std::move(fd));
    if (!file) return;
    auto units = std::make_shared<const SplitFile>(*file);
    packages_.push_back({std::move(*file), std::move(units)});
  };
  add(options_.open_attachment(attachment_name(binary_) + ".dwp"));
  const std::string& root = options_.directories.root;
  trees_.emplace_back(root.empty() ? root : root + "/");
  if (auto own = root.empty() ? FileTree::of_process(binary_.mapped_by) : std::nullopt)
    trees_.push_back(std::move(*own));
  for (const FileTree& tree : trees_) {
    if (!packages_.empty()) break;
    for (const std::string& path : package_candidates(path_in(tree), build_id_))
      add(tree.open(path));
  }

  archived_ = options_.open_attachment(attachment_name(binary_) + ".dwo");
  const u64 end = archived_ ? file_status(archived_.get()).st_size : 0;
  std::array<char, kArchivedHeaderSize> header{};
  for (u64 at = 0; at < end && read_at(archived_.get(), FileOffset{at}, header) == header.size();) {
    ByteCursor in(header, ByteOrder::little);
    const auto id = in.read<DwoId>();
    const auto size = in.read<u64>();
    at += header.size();
    if (size == 0 || size > end - at) break;
    archived_at_[id] = {FileOffset{at}, size};
    at += size;
  }
}

const SplitFinder::Found* SplitFinder::find_package(DwoId id) {
  open_packages();
  for (const Found& package : packages_) {
    if (package.units->holds(id)) return &package;
  }
  return nullptr;
}

std::optional<SplitFinder::Found> SplitFinder::find_object(const SplitLink& link) {
  const auto holding = [&](std::optional<ElfFile> file) -> std::optional<Found> {
    if (!file) return std::nullopt;
    auto units = std::make_shared<const SplitFile>(*file);
    if (!units->holds(link.id)) return std::nullopt;
    return Found{std::move(*file), std::move(units)};
  };
  if (const auto archived = archived_at_.find(link.id); archived != archived_at_.end()) {
    std::string image(archived->second.size, '\0');
    image.resize(read_at(archived_.get(), archived->second.offset, image));
    if (auto found = holding(ElfFile::from_memory(image))) return found;
  }
  for (const FileTree& tree : trees_) {
    for (const std::string& path : object_candidates(path_in(tree), link)) {
      if (auto found = holding(ElfFile::open(tree.open(path)))) return found;
    }
  }
  return std::nullopt;
}

std::shared_ptr<const SplitFile> SplitFinder::find(const SplitLink& link) {
  if (const Found* package = find_package(link.id)) return package->units;
  if (last_object_ && last_object_->holds(link.id)) return last_object_;
  if (auto object = find_object(link)) return last_object_ = std::move(object->units);
  const std::string path = compiled_path(link);
  if (!missing_ || path < *missing_) missing_ = path;
  return nullptr;
}

std::string SplitFinder::problem() const {
  if (!missing_) return {};
  return formatted(
      "{0} may lack inlined functions, since split debug files such as {1} are missing or from "
      "another build. Put its .dwo files back or beside it, or its package at {2}{0}.dwp.",
      printable(binary_.path), printable(*missing_), printable(options_.directories.root));
}

void SplitFinder::collect(std::span<const SplitLink> links, std::vector<Attachment>& files) {
  const Found* used_package = nullptr;
  UniqueFd objects;
  for (const SplitLink& link : links) {
    if (const Found* package = find_package(link.id)) {
      used_package = package;
      continue;
    }
    const auto object = find_object(link);
    if (!object) continue;
    if (!objects) objects = memory_file();
    ByteWriter header(ByteOrder::little);
    header.write_all(link.id, object->file.size());
    if (const int error =
            write_all(objects.get(), header.bytes() + object->file.read(0, object->file.size())))
      throw_system_error("cannot gather the .dwo files", error);
  }
  if (used_package != nullptr)
    files.push_back({attachment_name(binary_) + ".dwp", used_package->file.share()});
  if (objects) files.push_back({attachment_name(binary_) + ".dwo", std::move(objects)});
}

}  // namespace reperf
