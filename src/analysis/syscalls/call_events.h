#pragma once

#include <string>
#include <vector>
#include "analysis/spans/step_reader.h"
#include "analysis/syscalls/task_cache.h"
#include "format/syscalls/syscall_catalog.h"

namespace reperf {

constexpr std::string_view kSyscallEntry = "raw_syscalls:sys_enter";
constexpr std::string_view kSyscallExit = "raw_syscalls:sys_exit";
constexpr std::string_view kExecTracepoint = "sched:sched_process_exec";
constexpr std::string_view kNewTaskTracepoint = "task:task_newtask";
constexpr std::string_view kRuntimeTracepoint = "sched:sched_stat_runtime";
/// With a call's name, the tracepoint that may hold its paths.
constexpr std::string_view kPathTracepoint = "syscalls:sys_enter_";

/// What a trace needs of one record.
struct CallEvent {
  enum class Kind : u8 {
    /// A tracepoint that means nothing for calls.
    other,
    /// `value` is the index of its arguments in the run.
    entry,
    /// `value` is the result.
    exit,
    /// One path of the entry just before or after it. `value` is its index in the run.
    path,
    /// The thread has a new program (PERF_RECORD_COMM).
    new_program,
    /// sched_process_exec. `number` is the tid that made the call, and `value` the index of the
    /// path.
    exec,
    /// The thread has made the one whose tid is `number` and whose pid is `value`
    /// (PERF_RECORD_FORK).
    fork,
    /// The flags of that clone are `value`.
    clone_flags,
    /// A page fault that had to wait for a device, and one that did not.
    major_fault,
    minor_fault,
    /// The thread whose tid is `number` has run for `value` more nanoseconds.
    runtime,
    /// A loss, or the end of a thread. `value` is the index of its SpanStep in the run.
    step,
  };

  [[nodiscard]] bool is_fault() const {
    return kind == Kind::major_fault || kind == Kind::minor_fault;
  }

  Timestamp time{};
  u64 value = 0;
  Task task;
  Cpu cpu = Cpu::any;
  CommId comm = CommId::none;
  /// The call's, for entries, exits and paths.
  i32 number = 0;
  /// Its record's position in the run.
  u32 record = 0;
  Kind kind = Kind::other;
  bool is_32_bit = false;
};

/// A text that the kernel copied from a call's argument.
struct CallPath {
  /// The argument's position and its value.
  u32 index = 0;
  u64 address = 0;
  std::string text;
  /// The kernel kept only this much of it.
  bool is_cut = false;
};

/// The events of consecutive records. Each worker has its own.
struct alignas(64) CallRun {
  std::vector<CallEvent> events;
  /// Empty unless the reader wants details.
  std::vector<SyscallArguments> arguments;
  std::vector<CallPath> paths;
  std::vector<SpanStep> steps;
};

/// Turns records into CallEvents. Any number of threads may use it at once.
class CallReader {
 public:
  /// The session must outlive it. Without `wants_details`, it skips arguments, paths and other
  /// tracepoints.
  CallReader(const Session& session, bool wants_details);

  [[nodiscard]] bool has_calls() const { return entry_number_ && exit_number_; }
  [[nodiscard]] bool has_faults() const { return has_faults_; }
  /// Whether the recording has what it takes to follow descriptors.
  [[nodiscard]] bool has_clone_flags() const { return static_cast<bool>(clone_flags_); }

  void read(std::span<const TimedRecord> records, CallRun& run) const;

 private:
  struct PathField {
    u32 index;
    TraceField address;
    TraceField text;
  };

  /// What one of the recording's events gives.
  struct Source {
    CallEvent::Kind kind = CallEvent::Kind::other;
    NumberField number;
    std::vector<PathField> paths;
  };

  static std::vector<PathField> path_fields(const TracepointFormat& format);
  void read_arguments(Bytes data, CallEvent& event, CallRun& run) const;
  void read_rare(const Source& source, Bytes data, CallEvent event, CallRun& run) const;
  void read_task_record(const TimedRecord& timed, CallRun& run) const;

  const Session& session_;
  bool wants_details_;
  ByteOrder order_;
  /// By event index.
  std::vector<Source> sources_;
  NumberField entry_number_;
  NumberField exit_number_;
  NumberField result_;
  std::array<NumberField, kSyscallArguments> arguments_;
  NumberField exec_tid_;
  TraceField exec_path_;
  NumberField clone_flags_;
  NumberField runtime_;
  NumberField runtime_reporter_;
  bool has_faults_ = false;
  /// They have no steps, so their reader gives only losses and ends of threads.
  SpanRules rules_;
  SpanFilter no_filter_;
  StepReader step_reader_;
};

}  // namespace reperf
