#pragma once

#include <chrono>
#include <optional>

#include "base/files/file.h"
#include "capture/run/command_text.h"
#include "format/counts.h"

namespace reperf {

/// One run of a program, with the descendants that were waited for.
struct RunUsage {
  CommandExit exit;
  /// From just before its exec.
  u64 elapsed_nanos = 0;
  /// The resident memory of its largest process.
  u64 peak_bytes = 0;
  u64 context_switches = 0;
  /// The launcher ended it.
  bool timed_out = false;
};

struct LaunchRequest {
  size_t program = 0;
  /// Wait before the exec until `release`, so that events can be opened on it.
  bool holds = false;
  bool discards_stdout = false;
  /// Zero for none.
  std::chrono::milliseconds timeout{0};
};

/// A small process that runs programs for us, one at a time, and times them.
///
/// A process's peak memory (ru_maxrss) survives its exec, so a child of ours would report our size
/// as its own. The launcher is forked while we are still small, and then allocates nothing. Its
/// vfork also has no page tables to copy and tear down, and its clock does not wait for our work.
///
/// The programs read /dev/null, and write into a pipe of which we keep the last bytes.
class Launcher {
 public:
  /// Create it before any thread, signal handler or large table.
  explicit Launcher(std::vector<Program> programs);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  /// A program that still runs gets SIGTERM, and two seconds later SIGKILL.
  ~Launcher();

  [[nodiscard]] Pid pid() const { return pid_; }
  /// Readable when `poll` has something to do.
  [[nodiscard]] int fd() const { return readiness_.get(); }

  void start(const LaunchRequest& request);
  /// Waits for a program that `holds` to exist.
  Pid held_program();
  void release();
  /// The run's usage, once it has ended. Does not wait. Throws CannotRun if the exec failed.
  std::optional<RunUsage> poll();

  /// What the latest run wrote: its last few kilobytes, and the size of all.
  [[nodiscard]] const std::string& last_output() const { return last_output_; }
  [[nodiscard]] u64 output_size() const { return output_size_; }

 private:
  void read_output();

  std::vector<Program> programs_;
  size_t running_ = 0;
  Pid pid_ = Pid::none;
  UniqueFd socket_;
  UniqueFd output_;
  UniqueFd readiness_;
  std::string last_output_;
  u64 output_size_ = 0;
};

}  // namespace reperf
