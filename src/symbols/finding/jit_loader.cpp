#include "symbols/finding/jit_loader.h"

#include <unistd.h>
#include <array>
#include "base/formatted.h"
#include "base/text.h"
#include "base/text_file.h"
#include "format/files/name_notes.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/jit_map_file.h"
#include "symbols/tables/jit_map.h"
#include "symbols/tables/jit_symbols.h"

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
  if (kept) return kept;
  if (root.empty() && !origin_.is_this_host() && !origin_.is_running_kernel()) return {};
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
