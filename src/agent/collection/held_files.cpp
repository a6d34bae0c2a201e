#include "agent/collection/held_files.h"

#include <absl/container/flat_hash_set.h>

#include <set>

#include "base/clock_reading.h"
#include "format/files/name_notes.h"
#include "history/binaries/binary_catalog.h"
#include "symbols/finding/content_id.h"
#include "symbols/finding/file_tree.h"

namespace reperf {
namespace {

/// By then, a mapping has either reached the catalog or been left out.
constexpr std::chrono::seconds kHeldAtLeast{5};
constexpr int kMostAncestorsAsked = 8;

/// Leaves out the time of the last change of status, which removing the file sets too.
bool has_contents_of(int fd, const FileStamp& stamp) {
  const FileStamp now = FileStamp::of(fd);
  return now.modified == stamp.modified && now.size == stamp.size;
}

/// For a binary without a build id. A content id would mean reading all of it, though most never
/// get a sample. The device is left out, since each container of one image has another.
BuildId id_from_stamp(const FileIdentity& file, const FileStamp& stamp) {
  ByteWriter out;
  out.write_all(file.inode, static_cast<i64>(stamp.modified.time_since_epoch().count()),
                static_cast<u32>(stamp.size));
  return BuildId(out.bytes());
}

/// With their times, in order. The paths point into `records`.
std::vector<std::pair<Timestamp, MmapRecord>> binary_mappings_in(Bytes records,
                                                                 const EventList& events) {
  std::vector<std::pair<Timestamp, MmapRecord>> mappings;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::mmap2) return;
    if (const MmapRecord mmap = decode_mmap(record); is_binary_mapping(mmap))
      mappings.emplace_back(events.stamp_of(record).time, mmap);
  });
  std::stable_sort(mappings.begin(), mappings.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  return mappings;
}

}  // namespace

bool is_binary_mapping(const MmapRecord& mmap) {
  return mmap.executable && mmap.file.known() && mmap.path.starts_with('/') &&
         !is_anonymous(mmap.path) && !is_jitdump(mmap.path);
}

HeldFiles::File* HeldFiles::find(const MmapRecord& mmap) {
  for (auto [entry, end] = by_inode_.equal_range(mmap.file.inode); entry != end; ++entry) {
    File& file = entry->second;
    if (file.identity == mmap.file && file.path == mmap.path) return &file;
  }
  return nullptr;
}

void HeldFiles::hold(const MmapRecord& mmap, const absl::flat_hash_map<Pid, Pid>& parents) {
  const std::scoped_lock lock(mutex_);
  if (File* known = find(mmap)) {
    known->was_mapped = true;
    return;
  }
  try {
    MmapRecord asked = mmap;
    UniqueFd fd = open_mapped_file(asked);
    for (int generation = 0; !fd && generation < kMostAncestorsAsked; ++generation) {
      const auto parent = parents.find(asked.pid);
      if (parent == parents.end()) break;
      asked.pid = parent->second;
      fd = open_mapped_file(asked);
    }
    if (fd && may_hold(fd.get()))
      by_inode_.emplace(mmap.file.inode,
                        File{std::string(mmap.path), mmap.file, std::move(fd), asked.pid});
  } catch (const Error&) {
    // A file that cannot be opened costs only its own names.
  }
}

void HeldFiles::read_identity(File& file) {
  const FileStamp stamp = FileStamp::of(file.fd.get());
  if (std::exchange(file.stamp, stamp) == stamp) return;
  file.id = {};
  file.debug_fd.reset();
  const auto elf = ElfFile::open(duplicate(file.fd.get()));
  if (!elf) return;
  file.id = elf->build_id().empty() ? id_from_stamp(file.identity, stamp) : elf->build_id();
  file.id_in_hex = file.id.hex();
  const auto tree = FileTree::of_process(file.witness);
  if (!tree) return;
  DebugSearch search(*elf, DebugNeed::symbols);
  if (!search.is_met()) search.look_in(*tree, file.path);
  if (const auto debug = search.take()) file.debug_fd = debug->share();
}

std::string HeldFiles::identify(Bytes records, const EventList& events) {
  const auto mappings = binary_mappings_in(records, events);
  const WallTime wall_now = std::chrono::system_clock::now();
  const Timestamp now = time_on(CLOCK_MONOTONIC);
  absl::flat_hash_set<const File*> examined;
  const std::scoped_lock lock(mutex_);
  ByteWriter notes = std::exchange(retractions_, ByteWriter());
  for (const auto& [time, mmap] : mappings) {
    File* file = find(mmap);
    if (file == nullptr) continue;
    // What existed at the start has no time.
    const WallTime mapped =
        wall_now - std::chrono::nanoseconds(time == Timestamp{} ? 0 : now - time);
    try {
      if (examined.insert(file).second) read_identity(*file);
      if (file->id.empty() || !file->stamp) continue;
      const bool is_missed =
          file->stamp->changed > mapped && was_overwritten(file->fd.get(), mmap.pid, mapped);
      const BuildId id = is_missed ? missed_build_id() : file->id;
      if (std::exchange(file->announced, id) != id)
        encode_mapped_file_note(notes, {file->path, mmap.file, time, id});
    } catch (const Error&) {
      // A file that cannot be read costs only its own names.
    }
  }
  return notes.bytes();
}

UniqueFd HeldFiles::open(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [inode, file] : by_inode_) {
    const std::string& id = file.id_in_hex;
    if (file.id.empty() || !file.stamp || !name.starts_with(id)) continue;
    if (name == id && has_contents_of(file.fd.get(), *file.stamp)) return duplicate(file.fd.get());
    if (file.debug_fd && name == id + ".debug") return duplicate(file.debug_fd.get());
  }
  return {};
}

void HeldFiles::release_unused(const BinaryCatalog& catalog) {
  const Steady::time_point now = Steady::now();
  if (now < next_release_) return;
  next_release_ = now + kHeldAtLeast;
  std::set<std::pair<std::string_view, std::string_view>> used;
  for (u32 id = 0; id < catalog.size(); ++id) {
    const BinaryIdentity& binary = catalog[BinaryId{id}].identity();
    used.emplace(binary.path, as_text(binary.build_id.bytes()));
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(by_inode_, [&](const auto& entry) {
    const File& file = entry.second;
    if (file.was_mapped ||
        (!file.id.empty() && used.contains({file.path, as_text(file.id.bytes())})))
      return false;
    // A note that holds from the end of time takes back all others about its file.
    if (!file.announced.empty())
      encode_mapped_file_note(retractions_, {file.path, file.identity, kEndOfTime.time, {}});
    return true;
  });
  for (auto& [inode, file] : by_inode_) file.was_mapped = false;
}

}  // namespace reperf
