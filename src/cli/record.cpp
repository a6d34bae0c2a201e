#include <bit>

#include "base/formatted.h"
#include "base/text.h"
#include "capture/recorder.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/observing.h"
#include "format/clocks.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyRecordOptions =
    "b,branch-any B,no-buildid d,data I,intr-regs j,branch-filter n,no-samples P,period "
    "R,raw-samples r,realtime "
    "S,snapshot s,stat W,weight z,compression-level affinity aio all-cgroups aux-sample "
    "buildid-mmap clang-opt "
    "clang-path code-page-size data-page-size debuginfod dry-run exclude-perf group kcore "
    "kernel-callchains max-size "
    "mmap-flush namespaces no-buffering num-thread-synthesize off-cpu overwrite phys-data "
    "proc-map-timeout running-time "
    "sample-identifier strict-freq switch-events switch-max-files switch-output "
    "switch-output-event synth tail-synthesize "
    "threads timestamp-filename transaction user-callchains user-regs vmlinux";

/// Rings for threads are many, and each has one writer.
constexpr u64 kDefaultThreadRingSize = 128 * kKiB;
constexpr u64 kLargestRingSize = 4096 * kMiB;

/// A number of pages, or a size with B, K, M or G; rounded up to a power of two.
size_t parse_ring_pages(std::string_view text) {
  const size_t unit = text.empty() ? std::string_view::npos
                                   : std::string_view("bkmg").find(lower_case(text).back());
  const bool has_unit = unit != std::string_view::npos;
  const u64 factor = has_unit ? u64{1} << (10 * unit) : page_size();
  const auto count = parse_integer<u64>(text.substr(0, text.size() - (has_unit ? 1 : 0)));
  if (!count || *count == 0 || *count > kLargestRingSize / factor) {
    throw Error(formatted("'{}' is not a buffer size", printable(text)),
                "Give a number of pages, or a size such as 512K or 16M, up to 4G.");
  }
  return std::bit_ceil(round_up(*count * factor, page_size()) / page_size());
}

OptionTable record_options(RecordOptions& options, bool& quiet) {
  SamplingOptions& sampling = options.sampling;
  return {
      valued("F,freq", "HZ", "Samples a second, or max (default: 4000)",
             [&](std::string_view text) {
               sampling.frequency =
                   text == "max" ? kHighestFrequency
                                 : parse_whole_number(text, 1, std::numeric_limits<i32>::max());
             }),
      valued("c,count", "N", "One sample every N events",
             [&](std::string_view text) {
               sampling.period = parse_whole_number(text, 1, std::numeric_limits<i64>::max());
             }),
      flag("g", "Record call chains, by frame pointer", sampling.call_graph),
      valued("call-graph", "fp", "The same as -g",
             [&](std::string_view mode) {
               if (mode != "fp")
                 throw Error(formatted("reperf cannot record call chains by '{}'", printable(mode)),
                             "Use fp, and build with -fno-omit-frame-pointer.");
               sampling.call_graph = true;
             }),
      text_option("o,output", "FILE",
                  "Where to write (default: perf.data); an earlier file becomes FILE.old",
                  options.output),
      valued("m,mmap-pages", "SIZE", "Each buffer's pages, or its size as in 16M (default: 512K)",
             [&](std::string_view text) { options.sampler.pages = parse_ring_pages(text); }),
      valued("k,clockid", "CLOCK", "Take times from this clock, such as mono",
             [&](std::string_view name) { sampling.clock = parse_clock(name); }),
      flag("sample-cpu", "Record each sample's CPU", sampling.sample_cpu),
      flag("per-thread", "One buffer for each thread; new threads are not followed",
           sampling.per_thread),
      flag("q,quiet", "Print nothing but errors", quiet),
      without_effect("T,timestamp", "Record times, which reperf always does"),
      without_effect("timestamp-boundary",
                     "Store the first and last sample's time, which reperf always does"),
      without_effect("buildid-all",
                     "Store build ids of all mapped files, which reperf always does"),
      without_effect("N,no-buildid-cache",
                     "Do not copy binaries to a cache, which reperf never does"),
      without_effect("no-bpf-event", "Do not describe BPF programs, which reperf never does"),
  };
}

void print_summary(const RecordSummary& summary, const RecordOptions& options) {
  print_status(
      formatted("[ reperf record: Woken up {} times to write data ]\n[ reperf record: Captured and "
                "wrote {:.3f} MB {} ({} samples) ]\n",
                summary.wakeups, static_cast<double>(summary.bytes) / kMiB,
                printable(options.output), summary.samples));
  if (summary.lost > 0) {
    print_note(
        formatted("The buffers overflowed and {} lost. Try -m {}K, or sample less often.",
                  summary.lost == 1 ? "1 record was" : formatted("{} records were", summary.lost),
                  4 * options.sampler.pages * page_size() / kKiB));
  }
  if (summary.throttles > 0) {
    print_note(formatted(
        "The kernel paused sampling {} for coming too often. Use a lower -F or a higher -c.",
        counted(summary.throttles, "time")));
  }
}

}  // namespace

int run_record(const Arguments& arguments) {
  Observing observing;
  RecordOptions options;
  bool quiet = false;
  Arguments command = parse_options(
      {"record", "[OPTIONS] [--] [COMMAND...]",
       "Samples a command, running threads or whole CPUs into a perf.data file.\n"
       "With another target, the command only times the run.",
       observing.event_options() + record_options(options, quiet) + observing.target_options(),
       kPerfOnlyRecordOptions},
      arguments);
  if (options.sampling.frequency && options.sampling.period)
    throw Error("-F and -c both set the sampling rate", "Use one of them.");
  options.target = observing.target(std::move(command), false, "record");
  if (!observing.names_events()) observing.add_events("cycles:P");
  options.events = observing.events();
  options.provenance = provenance("record", arguments);
  options.sampler.opening = observing.opening();
  options.sampler.jobs = observing.jobs();
  if (options.sampler.pages == 0) {
    options.sampler.pages = std::max<size_t>(
        1, (options.sampling.per_thread ? kDefaultThreadRingSize : kDefaultRingSize) / page_size());
  }

  RecordSummary summary;
  {
    RunEnvironment environment(observing.schedule(), [&](std::string_view note) {
      if (!quiet) print_status(formatted("{}\n", note));
    });
    summary = record(options, observing.sources(), environment);
    if (!quiet) print_summary(summary, options);
  }
  return conclude_run(summary.outcome, options.target);
}

}  // namespace reperf
