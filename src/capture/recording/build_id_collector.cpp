#include "capture/recording/build_id_collector.h"

#include <algorithm>
#include <set>
#include "base/formatted.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/file_check.h"
#include "symbols/tables/elf_file.h"

namespace reperf {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";
/// These bound the descriptors and the memory that are held.
constexpr size_t kMostHeldFiles = 256;
constexpr size_t kMostWaitingBatches = 65536;

/// The very file that is mapped, though it may have been deleted or lie in a container.
UniqueFd open_mapped_file(const MmapRecord& mmap) {
  const std::string path(mmap.path);
  for (const std::string& candidate : {path, formatted("/proc/{}/root{}", raw(mmap.pid), path),
                                       formatted("/proc/{}/map_files/{:x}-{:x}", raw(mmap.pid),
                                                 raw(mmap.start), raw(mmap.start + mmap.length)),
                                       formatted("/proc/{}/exe", raw(mmap.pid))}) {
    UniqueFd fd = open_regular_file(candidate);
    if (fd && (mmap.file.known() ? is_same_file(fd.get(), mmap.file) : candidate == path))
      return fd;
  }
  return {};
}

bool is_reachable(const std::string& path, int fd) {
  struct stat there {};
  const struct stat held = file_status(fd);
  return ::stat(path.c_str(), &there) == 0 && there.st_dev == held.st_dev &&
         there.st_ino == held.st_ino;
}

}  // namespace

BuildIdCollector::BuildIdCollector(const EventList& events, KeepOptions options)
    : events_(events), options_(options), cache_(SymbolDirectories::standard()) {}

void BuildIdCollector::notice(Bytes records) {
  std::string wanted;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    const bool maps_code = (record.type == RecordType::mmap2 || record.type == RecordType::mmap) &&
                           record.mode() == CpuMode::user &&
                           (record.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
    if (maps_code || record.type == RecordType::comm) wanted.append(as_text(record.bytes()));
  });
  if (wanted.empty() || inspecting_.backlog() > kMostWaitingBatches) return;
  inspecting_.post([this, wanted = std::move(wanted)] {
    for_each_record(wanted, ByteOrder::native, [&](const Record& record, size_t) {
      try {
        inspect(record);
      } catch (const std::exception&) {
        // A file that cannot be read costs only its own names.
      }
    });
  });
}

void BuildIdCollector::inspect(const Record& record) {
  const std::scoped_lock lock(mutex_);
  if (record.type == RecordType::comm) {
    const CommRecord comm = decode_comm(record);
    if (!guests_.contains(comm.pid) &&
        (comm.name.ends_with("/KVM") || comm.name.starts_with("fc_vcpu")))
      guests_[comm.pid] = read_guest_name(comm.pid);
    return;
  }
  const MmapRecord mmap = decode_mmap(record);
  if (!mmap.executable) return;
  if (is_anonymous(mmap.path)) {
    if (jit_maps_.size() < kMostHeldFiles) jit_maps_.try_emplace(mmap.pid, mmap.pid);
  } else if (is_jitdump(mmap.path)) {
    if (jitdumps_.size() < kMostHeldFiles)
      jitdumps_[std::string(mmap.path)] = {mmap.pid, open_mapped_file(mmap)};
  } else if (options_.build_ids && mmap.path.starts_with('/')) {
    keep_binary(mmap, events_.stamp_of(record).time);
  }
}

void BuildIdCollector::keep_binary(const MmapRecord& mmap, Timestamp time) {
  const std::string path(mmap.path);
  std::vector<Version>& versions = binaries_[path];
  const auto known = std::find_if(versions.rbegin(), versions.rend(), [&](const Version& version) {
    return version.mapped.file == mmap.file;
  });
  UniqueFd fd = open_mapped_file(mmap);
  const timespec modified = fd ? file_status(fd.get()).st_mtim : timespec{};
  const bool is_known = known != versions.rend();
 if (is_known) known->last_mapped = std::max(known->last_mapped, time);
  if (is_known && (!fd || (known->modified.tv_sec == modified.tv_sec &&
                           known->modified.tv_nsec == modified.tv_nsec)))
    return;

  const auto file = ElfFile::open(std::move(fd));
  const BuildId id = file ? file->build_id() : BuildId();
  if (is_known && (known->mapped.build_id.empty() || known->mapped.build_id == id)) {
    known->modified = modified;
    known->mapped.build_id = id;
  } else {
    versions.push_back({{path, mmap.file, is_known ? time : Timestamp{}, id}, modified, time});
  }
  if (file && !id.empty() && options_.cache && !cache_.touch(id, "elf"))
    keep_copy(id, path, file->fd());
}

void BuildIdCollector::keep_copy(const BuildId& id, const std::string& path, int fd) {
  if (copying_.backlog() > kMostHeldFiles) copying_.wait();
  copying_.post([this, id, path, held = std::make_shared<UniqueFd>(duplicate(fd))] {
    // Package managers replace files; anything else may be overwritten, and a link with it.
    const bool may_link = path.starts_with("/usr/") && !path.starts_with("/usr/local/");
    try {
      if (!cache_.touch(id, "elf"))
        cache_.add(
            id,
            path.substr(0, path.ends_with(kDeletedSuffix) ? path.size() - kDeletedSuffix.size()
                                                          : path.size()),
            "elf", held->get(), may_link);
    } catch (const std::exception& error) {
      // While the path leads to the file, nothing is lost.
      if (!is_reachable(path, held->get())) trouble_ = error.what();
    }
  });
}

std::vector<Attachment> BuildIdCollector::complete(Features& features) {
  inspecting_.wait();
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, versions] : binaries_) {
    if (versions.empty()) continue;
    const BuildId& id = versions[0].mapped.build_id;
    // perf's table has one id for a path. If several files had the path, ours tells them apart.
    if (std::all_of(versions.begin(), versions.end(),
                    [&](const Version& version) { return version.mapped.build_id == id; })) {
      features.add_build_id({CpuMode::user, Pid::none, id, path});
      continue;
    }
    for (const Version& version : versions) features.mapped_files.push_back(version.mapped);
    features.add(Feature::mapped_files);
  }
  for (const auto& [pid, name] : guests_) {
    if (name.empty()) continue;
    features.guest_names.emplace_back(pid, name);
    features.add(Feature::guest_names);
  }

  std::vector<Attachment> attachments;
  for (const auto& [pid, map] : jit_maps_) {
    if (UniqueFd fd = map.open()) attachments.push_back({jit_map_path(pid), std::move(fd)});
  }
  for (const auto& [path, dump] : jitdumps_) {
    if (dump.second && !is_reachable(path, dump.second.get()))
      attachments.push_back({path, duplicate(dump.second.get())});
  }
  // Later files have no use for what belonged to processes that have ended.
  const auto has_ended = [](Pid pid) { return !owner_of(pid); };
  std::erase_if(jit_maps_, [&](const auto& entry) { return has_ended(entry.first); });
  std::erase_if(guests_, [&](const auto& entry) { return has_ended(entry.first); });
  std::erase_if(jitdumps_, [&](const auto& entry) { return has_ended(entry.second.first); });
  return attachments;
}

void BuildIdCollector::forget_unmapped(Bytes state, Timestamp time) {
  // Without times, a mapping that is still on its way to the file looks like an old one.
  if (!events_.timed()) return;
  std::set<std::pair<std::string_view, u64>> mapped;
  for_each_record(state, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::mmap2 && record.type != RecordType::mmap) return;
    const MmapRecord mmap = decode_mmap(record);
    mapped.emplace(mmap.path, mmap.file.inode);
  });
  const std::scoped_lock lock(mutex_);
  for (auto& [path, versions] : binaries_) {
    std::erase_if(versions, [&](const Version& version) {
      return version.last_mapped <= time &&
             !mapped.contains({version.mapped.path, version.mapped.file.inode});
    });
  }
  std::erase_if(binaries_, [](const auto& entry) { return entry.second.empty(); });
}

std::string BuildIdCollector::finish() {
  inspecting_.wait();
  copying_.wait();
  return trouble_;
}

}  // namespace reperf
