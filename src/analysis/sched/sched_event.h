#pragma once

#include <array>
#include <string>
#include <string_view>
#include "base/types.h"

namespace reperf {

/// A task's name as the kernel keeps it. It need not end in a NUL.
using RawComm = std::array<char, 16>;

inline std::string_view comm_text(const RawComm& comm) {
  const std::string_view text(comm.data(), comm.size());
  return text.substr(0, text.find('\0'));
}

/// The functions of a call chain, innermost first, each followed by a newline. Safe to print.
using ChainText = std::string;

enum class SchedEventKind : u8 {
  /// sched_switch: `subject` leaves the CPU in `state`, and `other` takes it.
  context_switch,
  /// sched_waking or sched_wakeup of `subject`.
  wakeup,
  /// sched_wakeup_new.
  first_wakeup,
  /// sched_stat_runtime: `subject` has run for `nanos` more.
  runtime,
  /// sched_migrate_task: `subject` moves from `from` to `to`.
  migration,
  /// PERF_RECORD_SWITCH: the writer has got its CPU.
  switch_in,
  /// PERF_RECORD_FORK: `other` has started the writer, perhaps before the recording.
  fork,
  /// PERF_RECORD_COMM: the writer is now called `subject_comm`.
  rename,
  /// PERF_RECORD_EXIT of the writer.
  exit,
  /// The end of a gap in the records of `cpu`, or of all CPUs.
  loss,
  /// Some CPU's last records were lost.
  final_loss,
};

/// All that the analyses of scheduling need of a record. Unlike that, it can be kept.
struct SchedEvent {
  static constexpr char kRunnable = 'R';

  Timestamp time{};
  SchedEventKind kind = SchedEventKind::loss;
  /// The kernel's letter, as in ps.
  char state = kRunnable;
  /// The next records of this CPU were lost.
  bool gap_follows = false;
  Cpu cpu = Cpu::any;
  Task writer;
  Tid subject = Tid::none;
  Tid other = Tid::none;
  i32 priority = 0;
  Cpu from = Cpu::any;
  Cpu to = Cpu::any;
  u64 nanos = 0;
  /// Null if there is none. It lasts as long as its reader.
  const ChainText* chain = nullptr;
  RawComm subject_comm{};
  RawComm other_comm{};

  [[nodiscard]] bool is_sample() const { return kind < SchedEventKind::switch_in; }
};

/// What a recording has watched.
enum class SchedScope : u8 {
  /// Every switch of the CPUs.
  machine,
  /// Only what some tasks did. It lacks their wake-ups by others, and often their arrivals.
  tasks,
};

}  // namespace reperf
