#include "capture/recording/jit_collector.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/formatted.h"
#include "base/text.h"
#include "capture/recording/mapped_file.h"
#include "kernel/machine/procfs.h"
#include "symbols/finding/jit_map_file.h"

namespace reperf {

void JitCollector::inspect(const MmapRecord& mmap) {
  const bool is_map = is_anonymous(mmap.path);
  Followed followed{.name = is_map ? jit_map_path(mmap.pid) : std::string(mmap.path), .mmap = mmap};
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
  if (const UniqueFd fd = open_jit_map(directory, map.map_name, *status))
    map.tail.read_map(fd.get(), to_the_end, sink);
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
  const std::scoped_lock lock(mutex_);
  followed_.remove_if([&](const Followed& each) {
    return each.ended_in && *each.ended_in < progress.written &&
           known_.erase({each.mmap.pid, each.name}) > 0;
  });
}

void JitCollector::start_file() {
  for (Followed& each : followed_) each.tail = {};
  begun_dumps_.clear();
}

}  // namespace reperf
