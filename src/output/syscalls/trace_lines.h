#pragma once

#include <string>
#include <vector>
#include "output/syscalls/trace_parts.h"

namespace reperf {

/// The ordered stage of a trace: it joins the parts of lines, and adds the paths that are known.
///
/// An entry waits for its exit, and the two make one line. If another line comes first, the entry
/// is shown with "...", and the exit later as "[continued]".
class TraceLines {
 public:
  /// The arguments must outlive it.
  TraceLines(const Session& session, const SyscallCatalog& catalog, const CallText& text,
             const CallFilter& filter, const TraceStyle& style, bool follows_descriptors);

  /// Takes the runs in order. Returns how many events it took before it was full.
  size_t add(const CallRun& run, const TraceParts& parts);
  /// Shows the entry that waits for its exit, if there is one.
  void show_waiting();
  [[nodiscard]] bool is_full() const { return lines_ >= style_.most_lines; }
  void flush_to(const Sink& sink) { out_.flush_to(sink); }

 private:
  struct Thread : CallThread {
    /// Of the open call. `call_text` is empty if that is not shown.
    SyscallArguments arguments{};
    std::vector<CallPath> paths;
    TextBuffer call_text;
    std::string chain;
    u32 frames = 0;
    /// Where the open call began.
    Cpu cpu = Cpu::any;
    bool is_entry_shown = false;
    u64 losses_before = 0;
    /// The paths of the next entry, and its number with the losses so far.
    std::vector<CallPath> early_paths;
    std::pair<i32, u64> early_call;
    /// Unset until its first call.
    std::optional<Descriptors> descriptors;
    Task last_child;
  };

  void enter(Thread& thread, const CallEvent& event, const SyscallArguments& arguments,
             const TraceParts& parts, const TraceParts::Part& part);
  void leave(Thread& thread, const CallEvent& event, const TraceParts& parts,
             const TraceParts::Part& part);
  void add_rare(const CallRun& run, const CallEvent& event);
  void add_path(Thread& thread, i32 number, const CallPath& path);
  void note_exec(const CallRun& run, const CallEvent& event);
  void note_step(const SpanStep& step);
  void show_tracepoint(const CallEvent& event, const TraceParts& parts,
                       const TraceParts::Part& part);
  Descriptors& descriptors_of(Thread& thread);
  /// Writes the open call's text again if any of its paths is known.
  void add_paths_to_call(Thread& thread);
  /// Returns where the call's text starts.
  size_t start_line(const Thread& thread, Cpu cpu, std::optional<Timestamp> start,
                    std::optional<u64> nanos);
  /// Writes a line up to its result. There is no duration if the entry was not seen.
  void start_return(const Thread& thread, const Syscall& call, i32 number,
                    std::optional<u64> nanos);
  void show_unfinished(Thread& thread, size_t width, std::string_view end);

  const Session& session_;
  const SyscallCatalog& catalog_;
  const CallText& text_;
  const CallFilter& filter_;
  const TraceStyle& style_;
  bool follows_descriptors_;
  CallThreads<Thread> threads_;
  /// The thread whose entry waits; null if none does.
  Thread* waiting_ = nullptr;
  /// The table of each process that was running before the trace.
  absl::flat_hash_map<Pid, Descriptors> found_tables_;
  std::optional<Timestamp> origin_;
  u64 losses_ = 0;
  u64 lines_ = 0;
  TextBuffer out_;
};

}  // namespace reperf
