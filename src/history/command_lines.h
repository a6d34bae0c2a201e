#pragma once

#include <absl/container/flat_hash_map.h>
#include <map>
#include "format/files/name_notes.h"
#include "history/record_time.h"
#include "history/string_table.h"
#include "history/task_history.h"

namespace reperf {

/// Which command line each process had over time.
///
/// A note names its program by the time of the exec, and may stand before or after that record. A
/// program without a note has no command line: it never keeps that of the one before.
class CommandLines {
 public:
  void add(const CommandLineNote& note);
  /// These two are called in time order.
  void exec(Pid pid, RecordTime moment);
  void fork(Pid pid, Pid parent, RecordTime moment);

  /// Narrows `valid` to the time in which the answer holds.
  [[nodiscard]] CommandLineId at(Pid pid, RecordTime moment, Interval& valid) const;
  [[nodiscard]] std::string_view text(CommandLineId id) const { return texts_[id]; }

  void forget_process(Pid pid) { processes_.erase(pid); }
  void forget_before(RecordTime time);

  /// Notes the process's present line as one that it had from the start.
  void write_present(ByteWriter& out, Pid pid) const;
  /// Writes the notes whose exec is still to come.
  void write_early(ByteWriter& out) const;

 private:
  struct Process {
    /// Before the first fork or exec that was recorded.
    CommandLineId first = CommandLineId::none;
    History<CommandLineId> later;
  };

  [[nodiscard]] CommandLineId present(Pid pid) const;

  StringTable<CommandLineId> texts_;
  absl::flat_hash_map<Pid, Process> processes_;
  std::map<std::pair<Timestamp, Pid>, CommandLineId> early_;
};

}  // namespace reperf
