#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "analysis/syscalls/call_filter.h"
#include "format/tracepoints/tracepoint_text.h"
#include "output/syscalls/call_text.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

struct TraceStyle {
  bool shows_threads = true;
  bool shows_comms = true;
  bool shows_cpus = false;
  bool full_times = false;
  /// Without system calls, no line has a duration, and there is no column for it.
  bool shows_durations = true;
  /// Tracepoints are printed by their own formats, and not field by field.
  bool uses_print_formats = false;
  /// The scheduler's reports of run times are only for the summary.
  bool hides_runtimes = false;
  /// Shows every tracepoint that means nothing for calls.
  bool shows_all_tracepoints = true;
  /// Patterns for further ones to show.
  std::vector<std::string> tracepoints;
  /// The limit on a call chain. Hidden frames of the kernel do not count.
  std::optional<u32> most_frames;
  /// Calls with shorter call chains are left out.
  u32 least_frames = 0;
  bool kernel_frames = false;
  u64 most_lines = ~u64{0};
};

/// The texts that the workers have made for a run, so that the ordered stage has only to join them.
struct alignas(64) TraceParts {
  /// For one event: its call, result or tracepoint, and then its call chain. The first is empty
  /// if the event is not shown.
  struct Part {
    u32 start = 0;
    u32 chain_start = 0;
    u32 end = 0;
    u32 frames = 0;
  };

  [[nodiscard]] std::string_view head(const Part& part) const {
    return {text.text().data() + part.start, part.chain_start - part.start};
  }
  [[nodiscard]] std::string_view chain(const Part& part) const {
    return {text.text().data() + part.chain_start, part.end - part.chain_start};
  }

  TextBuffer text;
  std::vector<Part> of_event;
};

/// Makes the parts of lines that need no order. Any number of threads may use it at once.
class TracePartWriter {
 public:
  /// The arguments must outlive it.
  TracePartWriter(const Session& session, const SyscallCatalog& catalog, const CallText& text,
                  const CallFilter& filter, const TraceStyle& style);

  /// `reader` is null if the recording has neither call chains nor page faults, and the style needs
  /// none.
  void write(std::span<const TimedRecord> records, const CallRun& run, SampleReader* reader,
             TraceParts& parts) const;

 private:
  void write_tracepoint(TextBuffer& out, const TimedRecord& timed, SampleReader* reader) const;
  /// Returns the number of frames.
  u32 write_chain(TextBuffer& out, SampleReader& reader) const;

  const Session& session_;
  const SyscallCatalog& catalog_;
  const CallText& text_;
  const CallFilter& filter_;
  const TraceStyle& style_;
  TracepointCatalog tracepoints_;
  /// By event index; null for an event that is not shown as itself.
  std::vector<const TracepointFormat*> shown_;
  /// For those, if the style uses print formats.
  std::map<EventIndex, TracepointPrinter> printers_;
};

}  // namespace reperf
