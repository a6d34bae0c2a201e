#include "capture/names/jit_collector.h"

#include <fcntl.h>
#include <unistd.h>

#include <sys/mman.h>
#include "base/strings/text.h"
#include "capture/names/mapped_file.h"
#include "kernel/machine/procfs.h"
#include "kernel/opening/ring.h"
#include "symbols/finding/jit_map_file.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/elf/load_segments.h"

namespace reperf {
namespace {

constexpr size_t kMostRememberedFiles = 16384;
/// For file systems with coarse times, and for small steps of the clock.
constexpr std::chrono::seconds kMapAgeSlack{2};

std::optional<WallTime> start_time_of(Pid pid) {
  const auto ticks = start_ticks_of(pid);
  if (!ticks) return std::nullopt;
  timespec since_boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return std::chrono::system_clock::now() -
         std::chrono::seconds(since_boot.tv_sec + 1 -
                              static_cast<i64>(*ticks) / ::sysconf(_SC_CLK_TCK));
}

}  // namespace

void JitCollector::inspect(const Record& record) {
  if (record.type == RecordType::fork) {
    const TaskRecord task = decode_task(record);
    if (const std::scoped_lock lock(mutex_);
        task.already_running || !known_.contains({task.parent_pid, jit_map_path(task.parent_pid)}))
      return;
    follow({.pid = task.pid}, true, task.parent_pid);
  } else if (record.type == RecordType::mmap2 || record.type == RecordType::mmap) {
    const MmapRecord mmap = decode_mmap(record);
    if (is_jitdump(mmap.path)) follow(mmap, false);
    if (is_anonymous(mmap.path) || (mmap.path.starts_with('/') && !is_ordinary_text(mmap)))
      follow(mmap, true);
  }
}

bool JitCollector::is_ordinary_text(const MmapRecord& mmap) {
  if ((mmap.protection & PROT_WRITE) != 0 || (mmap.flags & MAP_SHARED) != 0) return false;
  if (text_starts_.size() > kMostRememberedFiles) text_starts_.clear();
  const std::tuple key(mmap.file.major, mmap.file.minor, mmap.file.inode, mmap.file.generation);
  auto known = text_starts_.find(key);
  if (known == text_starts_.end()) {
    const auto file = ElfFile::open(open_mapped_file(mmap));
    if (!file) return false;
    known = text_starts_.try_emplace(key).first;
    for (const LoadSegment& segment : load_segments(*file)) {
      if (segment.is_text())
        known->second.push_back(FileOffset{raw(segment.offset) / page_size() * page_size()});
    }
  }
  return std::find(known->second.begin(), known->second.end(), mmap.offset) != known->second.end();
}

void JitCollector::follow(const MmapRecord& mmap, bool is_map, Pid parent) {
  Followed followed{.name = is_map ? jit_map_path(mmap.pid) : std::string(mmap.path),
                    .mmap = mmap,
                    .parent = parent};
  followed.mmap.path = {};
  if (const std::scoped_lock lock(mutex_); !known_.emplace(mmap.pid, followed.name).second) return;
  if (is_map) {
    locate_map(followed);
  } else if (UniqueFd fd = open_mapped_file(mmap); fd && may_hold(fd.get())) {
    followed.held = std::make_shared<const UniqueFd>(std::move(fd));
  }
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back(std::move(followed));
}

void JitCollector::locate_map(Followed& map) {
  const Pid pid = map.mmap.pid;
  map.owner = owner_of(pid).value_or(0);
  map.started = start_time_of(pid).value_or(created_) - kMapAgeSlack;
  map.map_name = own_jit_map_name(pid);
  UniqueFd directory = open_tmp_of(pid);
  if (!directory) {
    // It has ended already, so all that is left is the place where a reader would look.
    map.map_name = base_name(map.name);
    directory.reset(::open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  if (!directory) return;
  const struct stat status = file_status(directory.get());
  const std::pair<u64, u64> key(status.st_dev, status.st_ino);
  if (const auto shared = directories_.find(key); shared != directories_.end())
    map.held = shared->second.lock();
  if (map.held || !may_hold(directory.get())) return;
  std::erase_if(directories_, [](const auto& entry) { return entry.second.expired(); });
  directories_[key] = map.held = std::make_shared<const UniqueFd>(std::move(directory));
}

void JitCollector::read_map(Followed& map, bool to_the_end, const JitFileTail::Sink& sink) {
  const UniqueFd looked_up = map.held ? UniqueFd() : open_tmp_of(map.mmap.pid);
  const int directory = map.held ? map.held->get() : looked_up.get();
  const auto status = jit_map_status(directory, map.map_name, map.owner);
  if (!status || !map.tail.is_behind(*status)) return;
  const UniqueFd fd = open_jit_map(directory, map.map_name, *status);
  if (!fd) return;
  if (FileStamp::of(fd.get()).modified < map.started) {
    map.tail.skip_map(fd.get(), sink);
  } else {
    map.tail.read_map(fd.get(), to_the_end, sink);
  }
}

void JitCollector::read_dump(Followed& dump, const JitFileTail::Sink& sink) {
  MmapRecord mmap = dump.mmap;
  mmap.path = dump.name;
  const UniqueFd looked_up = dump.held ? UniqueFd() : open_mapped_file(mmap);
  if (!dump.held && !looked_up) return;
  dump.tail.read_dump(dump.held ? dump.held->get() : looked_up.get(),
                      !begun_dumps_.contains(dump.name), [&](Bytes records) {
                        begun_dumps_.insert(dump.name);
                        sink(records);
                      });
}

void JitCollector::take_news(Progress progress, const Sink& sink) {
  {
    const std::scoped_lock lock(mutex_);
    followed_.splice(followed_.end(), arrivals_);
  }
  for (Followed& each : followed_) {
    // Asked first, so that what is read next is all that an ended process wrote.
    if (!each.ended_in && !owner_of(each.mmap.pid)) each.ended_in = progress.drained + 1;
    bool in_sink = false;
    const JitFileTail::Sink named = [&](Bytes items) {
      in_sink = true;
      sink(each.name, items);
      in_sink = false;
    };
    try {
      each.map_name.empty() ? read_dump(each, named)
                            : read_map(each, progress.ends_file || each.ended_in, named);
    } catch (const Error&) {
      // A file that cannot be read costs only its own names, but a failure to write ends the run.
      if (in_sink) throw;
    }
  }
  std::set<Pid> parents;
  for (const Followed& each : followed_) {
    if (each.parent != Pid::none) parents.insert(each.parent);
  }
  const std::scoped_lock lock(mutex_);
  followed_.remove_if([&](const Followed& each) {
    return !parents.contains(each.mmap.pid) && each.ended_in && *each.ended_in < progress.written &&
           known_.erase({each.mmap.pid, each.name}) > 0;
  });
}

void JitCollector::start_file() {
  for (Followed& each : followed_) each.tail = {};
  begun_dumps_.clear();
}

}  // namespace reperf
