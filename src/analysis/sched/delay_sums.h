#pragma once

#include <vector>
#include "analysis/sched/schedule.h"
#include "analysis/spans/sinks/durations.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

enum class DelayKey : u8 { mean, max, switches, runtime, pid };

struct DelayOptions {
  /// Only its CPUs, times, processes and threads count.
  SampleFilter filter;
  /// Later keys settle ties.
  std::vector<DelayKey> order;
  bool by_thread = false;
  /// Keeps what percentiles and histograms need.
  bool distributions = false;
  /// The histogram has bins of equal width, and not one for each power of two.
  bool even_bins = false;
  /// How many of the longest delays to explain.
  size_t worst = 0;
};

/// The delays of one thread, or of all that share a name.
struct DelayRow {
  ThreadName name;
  u32 threads = 1;
  u64 runtime = 0;
  /// The times that it got a CPU, whether or not the delay is known.
  u64 switches = 0;
  Durations delays;
  Timestamp longest_end{};
};

/// One delay, and who ran meanwhile on the CPUs that the thread was queued for.
struct ExplainedDelay {
  struct Holder {
    ThreadName name;
    u64 nanos = 0;
  };

  ThreadName name;
  Cpu cpu = Cpu::any;
  Timestamp end{};
  u64 nanos = 0;
  /// Longest first.
  std::vector<Holder> holders;
  u64 unknown_nanos = 0;
};

struct DelayReport {
  std::vector<DelayRow> rows;
  /// Longest first.
  std::vector<ExplainedDelay> worst;
  ScheduleQuality quality;
  /// Empty unless the options ask for them. The last holds all that are longer.
  std::vector<Durations::Bin> even_bins;

  /// The histogram of all delays.
  [[nodiscard]] std::vector<Durations::Bin> bins() const {
    return even_bins.empty() ? total().delays.bins() : even_bins;
  }
  [[nodiscard]] DelayRow total() const;
};

/// The analysis of `sched latency`: how long threads that could run had to wait for a CPU.
DelayReport sum_delays(Session& session, const DelayOptions& options);

}  // namespace reperf
