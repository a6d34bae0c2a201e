#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>
#include "format/records/events/event_list.h"

namespace reperf {

/// Reads the command lines of processes from /proc, since no record holds them.
///
/// /proc shows a process as it is now, some time after the record of its exec. It may show nothing
/// yet, so the read is repeated. It may also show the next program, whose record is still in a
/// ring. Mostly that has another name. If it has the same one, a further note withdraws the first,
/// unless the two lines differ and so cannot both be the later program's.
///
/// Any thread may use it.
class CommandLineWatch {
 public:
  using SeeArguments = std::function<void(Pid, std::string_view arguments)>;

  /// The events must outlive it. `see_arguments` gets each program's, NUL-separated and whole.
  explicit CommandLineWatch(const EventList& events, SeeArguments see_arguments = {})
      : events_(events), see_arguments_(std::move(see_arguments)) {}

  /// Takes the result of `select_name_records`, even an empty one, as soon as it is drained.
  void observe(Bytes records);
  /// The notes that have been made since the last call.
  std::string take_notes();

 private:
  using Steady = std::chrono::steady_clock;

  struct Program {
    Timestamp since{};
    std::string name_at_exec;
    /// As the latest record says.
    std::string name;
    /// When /proc was last asked about it, or else when its record came.
    Steady::time_point touched = Steady::now();
    bool awaits_line = true;
    int retries = 0;
    /// What has been noted; empty for nothing.
    std::string line;
  };
  /// The programs that one process has run, oldest first. Only the last can await its line.
  using Programs = std::vector<Program>;

  /// Returns the process that the record is about.
  Pid follow(const Record& record, Timestamp time);
  void start_program(Pid pid, Timestamp since, std::string_view name);
  /// False if the line is still awaited.
  bool try_reading(Pid pid);
  /// Ends the wait for the last program's line.
  void settle(Pid pid, Programs& programs, std::string line);
  void note(Pid pid, Program& program, std::string line);
  void retry_and_forget();

  const EventList& events_;
  SeeArguments see_arguments_;
  std::mutex mutex_;
  std::map<Pid, Programs> recent_;
  Steady::time_point next_retry_;
  ByteWriter notes_;
};

}  // namespace reperf
