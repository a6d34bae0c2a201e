#include "symbols/finding/jit_loader.h"

#include <fcntl.h>
#include <unistd.h>
#include <array>
#include "base/files/text_file.h"
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/files/features/streamed_files.h"
#include "format/files/name_notes.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/jit_map_file.h"
#include "symbols/tables/frames/unwind_table.h"
#include "symbols/tables/jit/jit_map.h"
#include "symbols/tables/jit/jit_symbols.h"
#include "symbols/tables/jit/jit_tables.h"

namespace reperf {
namespace {

/// A jitdump's header. Its process and time of creation tell one dump from any other.
constexpr size_t kDumpHeaderSize = 40;

/// A part of a JIT's file, which its identity gives as a range, in a form that parses by itself.
UniqueFd open_jit_part(const StreamedFiles& files, const BinaryIdentity& part) {
  const Section range{FileOffset{raw(part.start)}, part.length};
  const bool lacks_header = part.kind == BinaryKind::jitdump && raw(range.offset) > 0;
  const std::string header =
      lacks_header ? files.read(part.path, {FileOffset{0}, kDumpHeaderSize}).value_or("") : "";
  return memory_file(header + files.read(part.path, range).value_or(""));
}

/// A JIT buffers its dump, so the file may since have gained functions that ran in the recording.
UniqueFd later_state_of_dump(UniqueFd kept, const std::string& path) {
  UniqueFd own = open_regular_file(path);
  if (!own || file_status(own.get()).st_size < file_status(kept.get()).st_size) return kept;
  const auto identity_of = [](const UniqueFd& fd) {
    // The header's size, which comes before, is not the same in the kept copy.
    constexpr size_t kSkipped = 12;
    std::array<char, kDumpHeaderSize - kSkipped> bytes{};
    read_at(fd.get(), FileOffset{kSkipped}, bytes);
    return bytes;
  };
  return identity_of(own) == identity_of(kept) ? std::move(own) : std::move(kept);
}

}  // namespace

UniqueFd JitLoader::find_file(const BinaryIdentity& binary) const {
  const std::string& root = options_.directories.root;
  const auto& streamed = options_.streamed_files;
  if (streamed && binary.length > 0) return open_jit_part(*streamed, binary);
  UniqueFd kept = options_.open_attachment(binary.path);
  if (const auto bytes = !kept && streamed ? streamed->read(binary.path) : std::nullopt)
    kept = memory_file(*bytes);
  if (kept && binary.kind == BinaryKind::jitdump)
    return later_state_of_dump(std::move(kept), root + binary.path);
  return kept ? with_later_lines(std::move(kept), binary) : open_own_file(binary);
}

/// A JVM writes its map only when it is asked to, which may be after the recording. By then other
/// code may have taken some addresses, so those lines count only where the kept ones say nothing.
UniqueFd JitLoader::with_later_lines(UniqueFd kept, const BinaryIdentity& map) const {
  if (!options_.directories.root.empty() || !sees_own_files()) return kept;
  UniqueFd own = open_jit_map_of(map.mapped_by);
  if (const auto status = own ? std::nullopt : jit_map_status(AT_FDCWD, map.path, 0))
    own = open_jit_map(AT_FDCWD, map.path, *status);
  if (!own || !origin_.predates(file_status(own.get()).st_mtim)) return kept;
  std::string text = read_text(kept.get());
  const std::string later = read_text(own.get());
  const auto known = parse_jit_map(text).table;
  bool is_same_process = known->size() == 0;
  std::string added = "\n";
  for (const std::string_view line : split(later, "\n")) {
    std::string_view rest = line;
    const auto start = parse_jit_number(take_word(rest));
    const auto size = parse_jit_number(take_word(rest));
    if (!start || !size) continue;
    if (const SymbolIndex index = known->find(*start); index != SymbolIndex::none) {
      is_same_process = is_same_process || trim(rest) == known->linkage_name(index);
    } else if (known->find(*start + *size - 1) == SymbolIndex::none) {
      added.append(line).push_back('\n');
    }
  }
  return is_same_process ? memory_file(text.append(added)) : std::move(kept);
}

bool JitLoader::sees_own_files() const {
  return !options_.directories.root.empty() || origin_.is_this_host() ||
         origin_.is_running_kernel();
}

bool JitLoader::has_map(Pid pid) const {
  const std::string path = jit_map_path(pid);
  return (options_.attachments && options_.attachments->contains(path)) ||
         ::access((options_.directories.root + path).c_str(), F_OK) == 0;
}

UniqueFd JitLoader::open_own_file(const BinaryIdentity& binary) const {
  if (!sees_own_files()) return {};
  const std::string& root = options_.directories.root;
  UniqueFd fd = open_regular_file(root + binary.path);
  if (!fd && binary.kind == BinaryKind::jit) return open_jit_map_of(binary.mapped_by);
  if (!fd) fd = open_regular_file(formatted("/proc/{}/root{}", raw(binary.mapped_by), binary.path));
  if (!fd) throw Error("it cannot be read");
  const uid_t owner = file_status(fd.get()).st_uid;
  // Anyone can put a file into /tmp. The user of the process itself is as good as the process.
  if (binary.kind == BinaryKind::jit && !options_.trusts_any_owner && owner != 0 &&
      owner != ::geteuid() && owner_of(binary.mapped_by) != owner)
    throw Error("it belongs to another user; add -f to use it");
  return fd;
}

std::shared_ptr<const JitDump> JitLoader::load_tables(const BinaryIdentity& binary,
                                                      JitTables wanted) const {
  try {
    const UniqueFd fd = binary.kind == BinaryKind::jitdump ? find_file(binary) : UniqueFd();
    if (!fd) return nullptr;
    auto dump = std::make_shared<JitDump>(read_jitdump(fd.get(), wanted));

    dump->placements = {};
    return dump->tables.empty() ? nullptr : std::move(dump);
  } catch (const Shortage&) {
    throw;
  } catch (const Error&) {
    // Loading its symbols has said why.
    return nullptr;
  }
}

std::shared_ptr<const UnwindTable> JitLoader::load_unwind_table(
    const BinaryIdentity& binary) const {
  const auto dump = load_tables(binary, JitTables::unwinding);
  if (!dump) return nullptr;
  return std::make_shared<UnwindTable>(
      [dump](FileOffset place) { return find_jit_unwind_rule(*dump, raw(place)); });
}

std::shared_ptr<const SourceMap> JitLoader::load_source_map(const BinaryIdentity& binary) const {
  const auto dump = load_tables(binary, JitTables::lines);
  if (!dump) return nullptr;
  return std::make_shared<SourceMap>([dump](FileOffset place) {
    const auto line = find_jit_line(*dump, raw(place));
    return line ? std::vector{*line} : std::vector<SourceFrame>();
  });
}

LoadedSymbols JitLoader::load(const BinaryIdentity& binary) const {
  const UniqueFd fd = find_file(binary);
  if (!fd) return {};
  if (binary.kind == BinaryKind::jit) {
    const JitMap map = parse_jit_map(read_text(fd.get()));
    if (map.problem.empty()) return {map.table};
    return {map.table, 0,
            formatted("Names are missing from {}: {}", printable(binary.path), map.problem)};
  }
  const auto dump = std::make_shared<const JitDump>(read_jitdump(fd.get()));
  return {.table = dump->table, .jitdump = dump};
}

}  // namespace reperf
