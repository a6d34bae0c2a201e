#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "capture/recording/jit_file_tail.h"
#include "format/records/task_records.h"

namespace reperf {

/// Follows the maps and jitdumps of the processes that have anonymous code, until they end.
///
/// A container's files go out of sight with its last process, so a map's directory and a dump are
/// held open. Processes that share a /tmp share that descriptor. If descriptors are short, the file
/// is looked up each time instead.
///
/// One thread may call `inspect` while another uses the rest.
class JitCollector {
 public:
  using Sink = std::function<void(const std::string& name, Bytes whole_items)>;

  /// For a mapping of anonymous code, or of a jitdump.
  void inspect(const MmapRecord& mmap);

  /// Rounds are counted from the start of the run.
  struct Progress {
    u64 drained = 0;
    u64 written = 0;
    bool ends_file = false;
  };
  /// Passes on what the files have gained. A process that has ended is forgotten once all rounds
  /// that may hold its samples have been written.
  void take_news(Progress progress, const Sink& sink);
  /// The next news starts from the beginning of each file.
  void start_file();

 private:
  struct Followed {
    /// In the recording.
    std::string name;
    /// The mapping, without its path.
    MmapRecord mmap;
    /// A map's name in its directory; empty for a dump.
    std::string map_name;
    uid_t owner = 0;
    /// The dump, or the map's directory; null if it could not be held.
    std::shared_ptr<const UniqueFd> held;
    JitFileTail tail;
    /// The round that was being drained when the process was found to have ended.
    std::optional<u64> ended_in;
  };

  void locate_map(Followed& map);
  static void read_map(Followed& map, bool to_the_end, const JitFileTail::Sink& sink);
  void read_dump(Followed& dump, const JitFileTail::Sink& sink);

  /// For `inspect` alone, by device and inode.
  std::map<std::pair<u64, u64>, std::weak_ptr<const UniqueFd>> directories_;

  /// Guards these two, and is never held while a file is read or written.
  std::mutex mutex_;
  std::set<std::pair<Pid, std::string>> known_;
  std::list<Followed> arrivals_;

  std::list<Followed> followed_;
  /// The dumps whose header is in the present file. A later process may have the same id.
  std::set<std::string> begun_dumps_;
};

}  // namespace reperf
