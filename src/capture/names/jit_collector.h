#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "capture/names/jit_file_tail.h"
#include "capture/names/mapped_file.h"
#include "format/records/task_records.h"

namespace reperf {

/// Follows the maps and jitdumps of the processes that may have JIT code, until they end. Those are
/// the ones that map anything but an ELF file's text as code, and their children.
///
/// A container's files go out of sight with its last process, so a map's directory and a dump are
/// held open. Processes that share a /tmp share that descriptor. If descriptors are short, the file
/// is looked up each time instead.
///
/// One thread may call `inspect` while another uses the rest.
class JitCollector {
 public:
  using Sink = std::function<void(const std::string& name, Bytes whole_items)>;

  /// Takes the result of `select_name_records`, in order.
  void inspect(const Record& record);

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
    /// A map that was last written before this is an earlier process's.
    WallTime started;
    /// The process that it was forked from, whose code it may run.
    Pid parent = Pid::none;
    /// The dump, or the map's directory; null if it could not be held.
    std::shared_ptr<const UniqueFd> held;
    JitFileTail tail;
    /// The round that was being drained when the process was found to have ended.
    std::optional<u64> ended_in;
  };

  bool is_ordinary_text(const MmapRecord& mmap);
  void follow(const MmapRecord& mmap, bool is_map, Pid parent = Pid::none);
  void locate_map(Followed& map);
  static void read_map(Followed& map, bool to_the_end, const JitFileTail::Sink& sink);
  void read_dump(Followed& dump, const JitFileTail::Sink& sink);

  WallTime created_ = std::chrono::system_clock::now();
  /// For `inspect` alone: where the text of each file starts, by device, inode and generation.
  std::map<std::tuple<u32, u32, u64, u64>, std::vector<FileOffset>> text_starts_;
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
