#pragma once

#include <array>
#include <ctime>
#include "base/files/file.h"
#include "capture/waits/wait_steps.h"

namespace reperf {

/// Looks at one thread through /proc, without stopping it. A sleeper's stack pointer and address
/// are in /proc/PID/task/TID/syscall, and process_vm_readv copies its stack. The copy is good if
/// the thread has had no turn on a CPU meanwhile.
class SleeperReader {
 public:
  explicit SleeperReader(Task task) : task_(task) {}

  /// A `look`, or an `exit` if the thread is gone. `buffer` has the size of the largest copy.
  WaitStep look(clockid_t clock, std::span<char> buffer);

  /// Closes its files in /proc. Otherwise they stay open, which nearly halves the cost of a look.
  void close_files() { files_ = {}; }

  /// The turns on a CPU between the last two looks.
  [[nodiscard]] u64 recent_turns() const { return recent_turns_; }
  /// Whether the kernel has refused to show the stack.
  [[nodiscard]] bool was_denied() const { return was_denied_; }

 private:
  using Registers = std::pair<Address, Address>;
  enum class File : u8 { stat, schedstat, syscall };

  /// Empty on failure.
  std::string_view read(File file, std::span<char> buffer);
  std::optional<SchedulerTotals> read_totals();
  /// The stack pointer and the address.
  std::optional<Registers> read_registers();
  void read_stack(ThreadLook& look, std::span<char> buffer);

  Task task_;
  /// By File.
  std::array<UniqueFd, 3> files_;
  /// The thread's turns and registers when its stack was last read.
  std::optional<u64> turns_;
  Registers registers_{};
  bool was_denied_ = false;
  std::optional<u64> turns_at_look_;
  u64 recent_turns_ = 0;
};

}  // namespace reperf
