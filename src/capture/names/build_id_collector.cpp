#include "capture/names/build_id_collector.h"

#include <algorithm>
#include <utility>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/files/name_notes.h"
#include "symbols/finding/content_id.h"
#include "symbols/finding/file_tree.h"
#include "symbols/tables/dwarf/supplement_link.h"

namespace reperf {
namespace {

/// Each copy that waits holds a descriptor.
constexpr size_t kMostWaitingCopies = 256;

bool is_linkers_id(const BuildId& id) { return !id.empty() && !is_content_id(id); }

/// Package managers replace files; anything else may be overwritten in place.
bool is_packaged(const std::string& path) {
  return path.starts_with("/usr/") && !path.starts_with("/usr/local/");
}

/// Empty if the file is neither ELF nor a zip.
BuildId identify_mapped(const std::optional<ElfFile>& file, int fd) {
  if (file) return identify_binary(*file);
  const auto zip = ZipDirectory::read(fd);
  return zip ? identify_zip(*zip) : BuildId();
}

}  // namespace

std::optional<BuildIdCollector::Version> BuildIdCollector::version_at(const MmapRecord& mmap,
                                                                      Timestamp time) {
  const std::scoped_lock lock(mutex_);
  const auto path = paths_.find(mmap.path);
  Version* known = path != paths_.end() ? path->second.versions.find(mmap.file, time) : nullptr;
  if (known == nullptr) return std::nullopt;
  known->last_mapped = std::max(known->last_mapped, time);
  return *known;
}

void BuildIdCollector::inspect(const MmapRecord& mmap, Timestamp time, WallTime wall) {
  const std::optional<Version> known = version_at(mmap, time);
  Version found{.first_mapped = wall, .last_mapped = time};
  UniqueFd fd = open_mapped_file(mmap);
  if (!fd) {
    // A container's files go out of sight with each process, but one that was here has been
    // removed, and nothing shows what it held last.
    if (known && (!known->was_reachable || known->id.empty())) return;
    if (known) found.id = missed_build_id();
    add_version(mmap, found, false);
    return;
  }
  const FileStamp stamp = FileStamp::of(fd.get());
  if (known && known->stamp == stamp) return;
  const std::string path(mmap.path);
  const auto file = ElfFile::open(duplicate(fd.get()));
  // JITs map unnamed files and go on writing to them.
  const bool may_be_binary = file || file_status(fd.get()).st_nlink > 0;
  found.id = identify_mapped(file, fd.get());
  found.was_reachable = is_reachable(path, fd.get());
  if (may_be_binary && was_overwritten(fd.get(), mmap.pid, wall)) {
    found.id = missed_build_id();
  } else {
    found.stamp = stamp;
  }
  const bool same_as_unread =
      known && known->id.empty() && !was_overwritten(fd.get(), mmap.pid, known->first_mapped);
  // The copy is on its way before any record says that there is one.
  if (caches_ && found.stamp && !found.id.empty()) {
    // First, since a container's files go out of sight with its process.
    if (file) keep_debug_files(*file, found, mmap);
    const bool is_kept =
        file ? cache_.leaf_for(found.id, *file).empty() : cache_.touch(found.id, "zip");
    if (!is_kept) keep_copy(found.id, stamp, path, std::move(fd));
  }
  add_version(mmap, found, same_as_unread);
}

void BuildIdCollector::add_version(const MmapRecord& mmap, const Version& found,
                                   bool same_as_unread) {
  const std::scoped_lock lock(mutex_);
  const std::string name(mmap.path);
  FileVersions<Version>& versions = paths_[name].versions;
  Version* known = versions.find(mmap.file, found.last_mapped);
  if (known != nullptr && known->id == found.id) {
    known->stamp = found.stamp;
    return;
  }
  news_.insert(name);
  if (known != nullptr && same_as_unread) {
    const Timestamp last_mapped = known->last_mapped;
    *known = found;
    known->last_mapped = last_mapped;
    return;
  }
  // A reader would otherwise take the file that is there now for the one that we could not read.
  if (known != nullptr && known->id.empty())
    *known = {.id = missed_build_id(), .last_mapped = known->last_mapped};
  const auto [entry, is_new] = versions.entries.try_emplace(
      {mmap.file, known != nullptr ? found.last_mapped : Timestamp{}}, found);
  // Records without times cannot be told apart.
  if (!is_new) entry->second = {.id = missed_build_id(), .last_mapped = found.last_mapped};
}

void BuildIdCollector::keep_debug_files(const ElfFile& binary, const Version& version,
                                        const MmapRecord& mmap) {
  const std::string path(mmap.path);
  auto tree = FileTree::of_process(mmap.pid);
  if (!tree && version.was_reachable && is_packaged(path)) return;
  if (!tree) tree.emplace("");
  std::optional<ElfFile> debug;
  for (const DebugNeed need : {DebugNeed::dwarf, DebugNeed::symbols}) {
    DebugSearch search(binary, need);
    if (debug || search.is_met()) continue;
    search.look_in(*tree, path);
    debug = search.take();
  }
  // The debug files of this machine's packages are large, and a reader finds them where they are.
  if (debug && is_reachable(system_debug_path(version.id), debug->fd())) return;
  if (debug) keep_debug_file(version.id, path, *debug);

  const auto link = supplement_link_of(debug ? *debug : binary);
  if (!link || link->id.empty()) return;
  for (const std::string& place :
       shared_debug_candidates(tree->inner_path(path), link->path, link->id, {})) {
    const auto shared = ElfFile::open(tree->open(place));
    if (shared && is_supplement(*shared, *link)) {
      keep_debug_file(link->id, place, *shared);
      return;
    }
  }
}

void BuildIdCollector::keep_debug_file(const BuildId& id, const std::string& path,
                                       const ElfFile& file) {
  if (!cache_.leaf_for(id, file).empty())
    keep_copy(id, FileStamp::of(file.fd()), path, file.share());
}

void BuildIdCollector::keep_copy(const BuildId& id, const FileStamp& stamp, const std::string& path,
                                 UniqueFd fd) {
  const bool must_wait = !may_hold(fd.get()) || copying_.backlog() > kMostWaitingCopies;
  copying_.post([this, id, stamp, path, held = std::make_shared<UniqueFd>(std::move(fd))] {
    const auto is_intact = [&] {
      const FileStamp now = FileStamp::of(held->get());
      return now.modified == stamp.modified && now.size == stamp.size;
    };
    try {
      // An earlier copy may have made this one needless.
      const auto file = ElfFile::open(duplicate(held->get()));
      const std::string_view leaf = file                      ? cache_.leaf_for(id, *file)
                                    : cache_.touch(id, "zip") ? ""
                                                              : "zip";
      if (leaf.empty()) return;
      if (is_intact()) {
        // A link would share the fate of a file that is stripped in place.
        const bool may_link = is_packaged(path) && file && richness(*file, DebugNeed::symbols) == 0;
        cache_.add(id, without_deleted_suffix(path), leaf, held->get(), may_link);
        if (is_intact()) return;
        cache_.remove({id.hex(), without_deleted_suffix(path)});
      }
      trouble_ = formatted("'{}' was overwritten before it could be copied", printable(path));
    } catch (const std::exception& error) {
      // While the path leads to the file as it was, nothing is lost.
      if (!is_reachable(path, held->get()) || !is_intact()) trouble_ = error.what();
    }
  });
  if (must_wait) copying_.wait();
}

void BuildIdCollector::take_news(ByteWriter& out) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : std::exchange(news_, {})) {
    Path& path = paths_.at(name);
    for (auto& [key, version] : path.versions.entries) {
      if (std::exchange(version.announced, true)) continue;
      // perf's record gives a path one id, which holds for all its mappings that no note is about.
      if (!path.has_notes && path.listed.empty() && is_linkers_id(version.id)) {
        path.listed = version.id;
        encode_build_id_record(out, {CpuMode::user, Pid::none, version.id, name});
      } else if (path.has_notes || version.id != path.listed) {
        path.has_notes = true;
        encode_mapped_file_note(out, {name, key.file, key.since, version.id});
      }
    }
  }
}

void BuildIdCollector::complete(Features& features) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, path] : paths_) {
    const auto& versions = path.versions.entries;
    const BuildId& id = versions.begin()->second.id;
    // perf's table has one id for a path. If several builds had the path, ours tells them apart.
    if (!is_content_id(id) && std::all_of(versions.begin(), versions.end(), [&](const auto& entry) {
          return entry.second.id == id;
        })) {
      features.add_build_id({CpuMode::user, Pid::none, id, name});
      continue;
    }
    for (const auto& [key, version] : versions)
      features.mapped_files.push_back({name, key.file, key.since, version.id});
    features.add(Feature::mapped_files);
  }
}

void BuildIdCollector::start_file(Bytes state, std::optional<Timestamp> time,
                                  const EventList& events) {
  const std::scoped_lock lock(mutex_);
  std::set<const Version*> mapped;
  for_each_record(state, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::mmap2 && record.type != RecordType::mmap) return;
    const MmapRecord mmap = decode_mmap(record);
    if (const auto path = paths_.find(mmap.path); path != paths_.end())
      mapped.insert(path->second.versions.find(mmap.file, events.stamp_of(record).time));
  });
  news_.clear();
  for (auto& [name, path] : paths_) {
    std::erase_if(path.versions.entries, [&](const auto& entry) {
      return time && entry.second.last_mapped <= *time && !mapped.contains(&entry.second);
    });
    for (auto& [key, version] : path.versions.entries) version.announced = false;
    path.listed = {};
    path.has_notes = false;
    if (!path.versions.entries.empty()) news_.insert(name);
  }
  std::erase_if(paths_, [](const auto& entry) { return entry.second.versions.entries.empty(); });
}

}  // namespace reperf
