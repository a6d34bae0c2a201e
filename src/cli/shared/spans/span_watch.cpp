// The half of SpanCommand that watches a running target.

#include <unistd.h>

#include "base/clock_reading.h"
#include "base/threads/parallel.h"
#include "cli/shared/console/keyboard.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/running/run_outcome.h"
#include "cli/shared/spans/span_options.h"
#include "live/live_loop.h"
#include "output/tables/span_data.h"

namespace reperf {
namespace {

/// Tracepoints come in millions a second, and the reader shares its time with the analysis.
constexpr u64 kLiveRingSize = 16 * kMiB;
constexpr u64 kLiveRingsTotal = 256 * kMiB;

}  // namespace

OptionTable SpanCommand::live_options() {
  return {
      valued("d,display", "SECONDS", "Print a table this often",
             [this](std::string_view text) { interval_ = parse_interval(text); }),
      ring_size_option(pages_),
      text_option("prometheus", "FILE", "Also keep running totals there, for node_exporter",
                  metrics_path_),
  };
}

void SpanCommand::export_metrics(const SpanTable& table, std::string_view metric) {
  if (!metrics_path_) return;
  totals_.merge(table);
  write_public_file(*metrics_path_, pair_metrics(totals_, style_, metric));
  // The series of an owner that has gone end here, or a busy host's would pile up.
  const auto has_gone = [](const auto& part) {
    const SpanOwner& owner = part.owner;
    return owner.pid != Pid::none &&
           !read_task_status(owner.tid != Tid::none ? owner.tid : main_thread(owner.pid));
  };
  std::erase_if(totals_.sections, has_gone);
  std::erase_if(totals_.threads, has_gone);
}

int SpanCommand::watch(TargetOptions& targets, const Target& target, const SpanAnalysis& analysis) {
  CaptureOptions capture = targets.capture(target, {}, {.tracking = Tracking::names});
  stacks_.add_to(capture);
  // Mappings tell 32-bit tasks, whose system calls have other numbers.
  if (capture.events.front().tracepoint.starts_with("raw_syscalls:"))
    capture.sampling.tracking = Tracking::mappings;
  capture.target.sets_up_runtimes = stacks_.wanted() && targets.sets_up_runtimes();
  const u64 default_size =
      std::clamp(std::bit_floor(kLiveRingsTotal / available_cpus()), 2 * kMiB, kLiveRingSize);
  set_ring_size(capture.sampler, pages_, default_size);
  if (metrics_path_ && !interval_) interval_ = Milliseconds(1000);
  style_.filter = {target.pids, target.tids, options_.filter.tag};
  refreshes_ = interval_ && format_ == Format::text && ::isatty(STDOUT_FILENO) != 0;
  SpanEngine engine(settle(analysis));
  if (analysis.adjust) analysis.adjust(capture);
  export_metrics({}, analysis.metric);

  RunEnvironment environment(targets.schedule(), print_note);
  LiveLoop loop(capture, targets.sources(), environment);
  Session session(loop.open(), {.symbols = analysis.symbols, .wants_symbols = stacks_.wanted()});
  const SpanRules rules = analysis.rules(session.recording());
  const auto end_interval = [&] {
    const SpanTable table = engine.take(rules);
    export_metrics(table, analysis.metric);
    show(table, engine, interval_ ? std::optional(unix_millis_now()) : std::nullopt);
  };
  // A command keeps the terminal's input to itself.
  const Keyboard keyboard(target.command.empty());
  loop.run(session, {.consume = [&] { engine.consume(session, rules); },
                     .interval = interval_,
                     .tick = end_interval,
                     .input_fd = keyboard.fd(),
                     .take_input = [&] { return !keyboard.asks_to_quit(); }});
  end_interval();
  stacks_.write_file(engine, session);
  for (const std::string& warning :
       stacks_.wanted() ? session.warnings() : session.binaries().problems())
    print_note(warning);
  review(analysis, rules, session);
  return conclude_watch(loop.finish(), target);
}

}  // namespace reperf
