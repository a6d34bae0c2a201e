#include "symbols/finding/debug/source_loader.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/debug/split_finder.h"
#include "symbols/tables/dwarf/dwarf_reader.h"
#include "symbols/tables/dwarf/supplement_link.h"

namespace reperf {
namespace {

/// Debug directories are full of symbolic links, and a relative name starts from the file itself.
std::string real_folder_of(const ElfFile& file) {
  const std::string path = file.path();
  return path.substr(0, path.rfind('/'));
}

std::string supplement_attachment_name(const BinaryIdentity& binary, const SupplementLink& link) {
  return link.id.empty() ? attachment_name(binary) + ".sup" : shared_debug_attachment_name(link.id);
}

std::optional<ElfFile> find_supplement(const FileFinder& files, const BinaryIdentity& binary,
                                       const ElfFile& debug, const SupplementLink& link) {
  const SymbolOptions& options = files.options();
  auto file = ElfFile::open(options.open_attachment(supplement_attachment_name(binary, link)));
  if (file && is_supplement(*file, link)) return file;
  std::vector<std::string> candidates =
      shared_debug_candidates(binary.path, link.path, link.id, options.directories);
  if (const std::string folder = real_folder_of(debug); !folder.empty()) {
    candidates.push_back(formatted("{}/{}", folder, link.path));
    candidates.push_back(formatted("{}/{}", folder, base_name(link.path)));
  }
  for (const std::string& path : candidates) {
    file = ElfFile::open(open_regular_file(path));
    if (file && is_supplement(*file, link)) return file;
  }
  // One that has a build id can be found like any debug file.
  const auto by_id =
      link.id.empty() ? nullptr : files.find_shared_debug(binary, link.path, link.id);
  return by_id ? std::optional(std::move(*by_id)) : std::nullopt;
}

}  // namespace

std::shared_ptr<const SourceMap> read_source_map(const FileFinder& files,
                                                 const BinaryIdentity& binary) {
  auto found = files.find_binary(binary).file;
  if (!found) return nullptr;
  const auto file = std::make_shared<const ElfFile>(std::move(*found));
  const auto separate = files.find_debug(*file, binary, DebugNeed::dwarf);
  const ElfFile& debug = separate ? *separate : *file;
  if (!has_dwarf(debug)) return nullptr;

  const auto splits = std::make_shared<SplitFinder>(files.options(), binary, file->build_id());
  DwarfReader::OtherFiles others{
      .find_split = [splits](const SplitLink& link) { return splits->find(link); }};
  std::string problem;
  if (const auto link = supplement_link_of(debug)) {
    const auto supplement = find_supplement(files, binary, debug, *link);
    if (supplement) others.supplement.emplace(*supplement);
    others.lacks_supplement = !others.supplement || others.supplement->contents.empty();
    if (others.lacks_supplement) {
      problem = formatted(
          "{} has no inlined functions, since its supplementary debug file {} is missing, damaged "
          "or from another build. Put it there, or in {}/usr/lib/debug/.dwz.",
          printable(binary.path), printable(link->path),
          printable(files.options().directories.root));
    }
  }
  const auto reader = std::make_shared<DwarfReader>(DwarfSections(debug), std::move(others));
  return std::make_shared<SourceMap>(
      [file, reader](FileOffset offset) {
        const auto address = file->address_of(offset);
        return address ? reader->frames_at(*address) : std::vector<SourceFrame>();
      },
      [splits, problem] { return problem.empty() ? splits->problem() : problem; });
}

void collect_dwarf_files(const FileFinder& files, const BinaryIdentity& binary,
                         const ElfFile& debug, std::vector<Attachment>& attachments) {
  if (const auto link = supplement_link_of(debug)) {
    if (const auto supplement = find_supplement(files, binary, debug, *link))
      attachments.push_back({supplement_attachment_name(binary, *link), supplement->share()});
  }
  // Split units need this table, so without it there is no point in reading the rest.
  if (debug.find_section(".debug_addr") == nullptr && debug.find_section(".zdebug_addr") == nullptr)
    return;
  SplitFinder(files.options(), binary, debug.build_id())
      .collect(DwarfReader(DwarfSections(debug), {}).split_links(), attachments);
}

}  // namespace reperf
