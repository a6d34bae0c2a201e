#include "cli/commands/recording/record_notes.h"

#include <numeric>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/running/run_outcome.h"
#include "symbols/finding/caches/build_id_cache.h"

namespace reperf {
namespace {

u64 samples_written(const OutputTotals& written) {
  return std::accumulate(written.samples.begin(), written.samples.end(), u64{0});
}

std::string status_line(std::string_view step) {
  return formatted("[ {} record: {} ]\n", persona().name, step);
}

void print_written_and_lost(const RecordSummary& summary) {
  const OutputTotals& written = summary.written;
  const auto megabytes = [](u64 bytes) { return static_cast<double>(bytes) / kMiB; };
  const double original = megabytes(written.bytes + written.bytes_saved);
  const std::string wakeups = formatted("Woken up {} times to write data", summary.wakeups);
  const std::string captured = formatted(
      "Captured and wrote {:.3f} MB {} ({} samples){}", megabytes(written.bytes),
      printable(written.path), samples_written(written),
      written.bytes_saved > 0 ? formatted(", compressed (original {:.3f} MB, ratio is {:.3f})",
                                          original, original / megabytes(written.bytes))
                              : "");
  print_status(status_line(wakeups) + status_line(captured));
  if (summary.reached_size_limit) print_note("Stopped at the size that --max-size allows.");
  if (written.lost > summary.dropped_by_writer) {
    print_note(formatted("The buffers overflowed, and lost {}. Try -m {}K, or sample less often.",
                         counted(written.lost - summary.dropped_by_writer, "record"),
                         4 * summary.ring_size / kKiB));
  }
  if (summary.dropped_by_writer > 0) {
    print_note(
        formatted("Writing fell behind, and lost {}. Try a faster disk, another level of -z, or a "
                  "larger --queue-size.",
                  counted(summary.dropped_by_writer, "record")));
  }
  if (written.throttles > 0) {
    print_note(formatted(
        "The kernel paused sampling {} for coming too often. Use a lower -F or a higher -c.",
        counted(written.throttles, "time")));
  }
  if (!summary.cache_trouble.empty())
    print_note(formatted("Some names may be missing later: {}.", summary.cache_trouble));
}

void advise_on_few_samples(const OutputTotals& written, const Target& target) {
  constexpr u64 kFewSamples = 100;
  if (samples_written(written) >= kFewSamples) return;
  if (const std::string advice = advice_on_descendants(target); !advice.empty()) print_note(advice);
}

void mention_waiting(const RecordSummary& summary, const RecordOptions& options) {
  const std::optional<CommandExit>& command = summary.outcome.command;
  const EventAttr& first = options.events.front().attr;
  const bool profiles_time =
      options.sampling.takes_samples && (first.is_clock() || first.is_cycles());
  if (!command || !options.target.is_command() || options.sampler.waits || !profiles_time) return;
  constexpr double kShortestRun = 0.2;
  const double elapsed = std::chrono::duration<double>(summary.elapsed).count();
  const double running =
      static_cast<double>(command->user_nanos + command->system_nanos) / kNanosPerSecond;
  if (elapsed < kShortestRun || running > elapsed / 3) return;
  print_note(
      formatted("The command was mostly waiting: it ran for {:.3f} s of {:.3f} s, and the samples "
                "show only that. To see the waits too, record with --wall.",
                running, elapsed));
}

void mention_large_cache() {
  const std::string note = BuildIdCache(SymbolDirectories::standard()).weekly_size_note();
  if (!note.empty()) print_note(note);
}

}  // namespace

void print_record_step(std::string_view step) { print_status(status_line(step)); }

void print_record_summary(const RecordSummary& summary, const RecordOptions& options,
                          const std::vector<std::string>& runtime_advice) {
  print_written_and_lost(summary);
  if (options.sampling.takes_samples) advise_on_few_samples(summary.written, options.target);
  for (const std::string& step : runtime_advice) print_note(step);
  mention_waiting(summary, options);
  if (options.keep.cache) mention_large_cache();
}

}  // namespace reperf
