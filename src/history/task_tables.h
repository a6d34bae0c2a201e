#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <optional>
#include <variant>

#include "history/command_lines.h"
#include "history/kept_records.h"
#include "history/string_table.h"
#include "history/task_history.h"

namespace reperf {

/// TaskHistory's data, for the files that implement it.
struct TaskTables {
  struct ThreadName {
    Pid pid;
    CommId comm;
  };
  struct Thread {
    History<ThreadName> names;
    /// The EXIT of the last thread with this id.
    RecordTime exited = kEndOfTime;
  };
  /// All but `space` is about the last process with this id.
  struct Process {
    AddressSpace space;
    RecordTime forked;
    /// None unless it started with that process's mappings.
    Pid parent = Pid::none;
    /// The next file that it maps as code is its program.
    bool awaits_program = false;
  };

  struct Exit {
    Tid tid;
  };
  /// One of the few records that change what later samples mean.
  struct Change {
    struct Rename {
      Task task;
      CommId comm;
      bool exec;
    };

    RecordTime moment;
    std::variant<MapChange, Rename, TaskRecord, Exit> what;
  };

  /// What only `write_state` needs.
  struct Sources {
    StringTable<MappingSourceId> mappings;
    KeptRecords records;
  };

  CommId intern_comm(std::string_view comm);
  void apply(const Change& change);
  void map_into_process(MapChange change);
  void fork(const TaskRecord& task, RecordTime moment);

  /// When the last thread with this id ended; kEndOfTime if it is alive.
  [[nodiscard]] RecordTime end_of(Tid tid, const Thread& thread) const;
  /// The parent, if it still runs the program that it passed on to `child`; otherwise none.
  [[nodiscard]] Pid mapping_parent(const Process& child) const;
  /// The processes whose known threads all ended before `time`, less the mapping parents of others.
  [[nodiscard]] absl::flat_hash_set<Pid> dispensable_processes(RecordTime time) const;

  /// A measure of the memory in use.
  [[nodiscard]] size_t size() const { return regions.nodes().size() + threads.size() + renames; }

  std::vector<Change> queued;
  /// As recorded; and by CommId, as they are printed.
  StringTable<CommId> comms;
  std::deque<std::string> printable_comms{""};
  StringTable<CgroupId> cgroup_paths;
  CommandLines command_lines;
  absl::flat_hash_map<u64, CgroupId> cgroups;
  absl::flat_hash_map<Tid, Thread> threads;
  absl::node_hash_map<Pid, Process> processes;
  AddressSpace kernel;
  RegionStore regions;
  std::optional<Sources> sources;
  /// Since the history last forgot.
  size_t renames = 0;
  /// The horizon at which `forget_if_due` last forgot, or was first called.
  Timestamp forgot_at{};
};

}  // namespace reperf
