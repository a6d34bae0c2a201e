#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <set>
#include "base/error.h"
#include "base/files/file.h"
#include "capture/run/target.h"
#include "format/records/task_records.h"
#include "symbols/tables/jit/jit_runtimes.h"

namespace reperf {

/// Makes the managed runtimes in a command announce their code, and removes the files that they
/// write only for that reason.
///
/// The command's descendants inherit its environment, so any of them may be such a runtime. They
/// are recognised by the files that they map. A file stays if its process still runs, if it is
/// older than the run, or if the user's own options asked for it.
///
/// One thread at a time may use it.
class RuntimeSetup {
 public:
  /// Chooses the settings, and returns the command's environment as NAME=VALUE.
  std::vector<std::string> prepare(const Target& target);
  void set_command(Pid command) { descendants_ = {command}; }

  /// Takes the records of forks, execs and mappings, in order.
  void inspect(const Record& record);
  /// Call once the names are safe elsewhere. Says what was set, if that had any effect.
  void finish(const Notify& notify);
  /// The steps that would name the code of the target's runtimes that announced none.
  [[nodiscard]] std::vector<std::string> advice() const;

 private:
  struct Process {
    Runtime runtime = Runtime::none;
    /// It announces its code only because of our settings.
    bool is_set_up = false;
    /// It has run exec since, so the map may be another program's.
    bool is_replaced = false;
    bool has_dump = false;
    bool has_map = false;
    uid_t owner = 0;
    /// The id that it knows itself by.
    Pid own_id = Pid::none;
    /// Null if it shares our /tmp.
    std::shared_ptr<const UniqueFd> tmp;
    /// Where node 23 and later leave a log; empty if the user wants one.
    std::string log_directory;
  };

  void inspect_fork(const TaskRecord& task);
  void add_process(Pid pid, Runtime runtime);
  [[nodiscard]] bool is_descendant(Pid pid) const;
  [[nodiscard]] bool is_set_up(Pid pid, Runtime runtime, std::string_view arguments) const;
  void remove_if_ours(int directory, const std::string& name, const Process& process) const;
  void remove_node_logs() const;

  Target target_;
  timespec started_{};
  std::set<Runtime> prepared_;
  /// Kept only if other processes are observed too.
  std::set<Pid> descendants_;
  std::map<Pid, Process> processes_;
};

}  // namespace reperf
