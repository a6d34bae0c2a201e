#include "cli/commands/counting/stat_report.h"

#include "analysis/counts/recorded_counts.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"
#include "cli/shared/input/input_options.h"

namespace reperf {
namespace {

int run_stat_report(InputOptions& input, StatOutput& output, StatFigures& figures) {
  const auto session = input.start(input.open(), false, true);
  const Features& features = session->recording().features;
  const auto place_of = [&](Cpu cpu) {
    return raw(cpu) >= 0 && raw(cpu) < std::ssize(features.cpu_places)
               ? features.cpu_places[raw(cpu)]
               : CpuPlace{};
  };

  std::optional<StatAggregator> aggregator;
  StatAggregator top_down(Aggregation::global, true);
  const auto title = [&] {
    return formatted("'{}'", session->recording().header.piped
                                 ? "pipe"
                                 : printable(join(features.command_line, " ")));
  };
  replay_counts(*session, [&](const CountSnapshot& snapshot, const StatConfig& config) {
    if (!aggregator) {
      output.follow(config);
      const bool by_cpu = output.aggregation() != Aggregation::global &&
                          output.aggregation() != Aggregation::thread;
      if (by_cpu && !snapshot.counts.cells.empty() && snapshot.counts.cells[0].cpu == Cpu::any) {
        throw Error("these counts were not taken for each CPU",
                    "Record them with 'reperf stat record -a'.");
      }
      output.settle_places([&] { return recorded_cpu_sharing(session->recording()); });
      figures.bind_to_recording(features.cpu_id, snapshot.counts.events);
      if (figures.stand_alone()) output.prefer_metrics_only();
      output.open(config.interval_millis != 0, input.path());
      aggregator = output.make_aggregator(place_of);
    }
    if (figures.is_top_down()) top_down.take(snapshot);
    StatTable table = aggregator->next_table(snapshot);
    figures.fill_in(table);
    output.print(std::move(table), title());
  });
  if (auto summary =
          aggregator && output.wants_summary() ? aggregator->table_since_start() : std::nullopt) {
    figures.fill_in(*summary);
    output.print_summary(std::move(*summary), title());
  }
  if (const auto totals = top_down.table_since_start();
      totals && !output.notes_would_intrude() && !output.is_quiet()) {
    for (const std::string& line : figures.conclusion(*totals, nullptr, nullptr))
      print_status(formatted("# {}\n", line));
  }
  const int status = input.conclude(*session);
  if (!aggregator && status == 0) {
    throw Error(formatted("'{}' holds no counts", session->recording().name),
                "Make some with 'reperf stat record COMMAND'; for samples, use 'reperf report'.");
  }
  return status;
}

}  // namespace

Command stat_report_command(const std::shared_ptr<StatOutput>& output,
                            const std::shared_ptr<StatFigures>& figures) {
  const auto input = std::make_shared<InputOptions>();
  return {
      .description = "Shows the counts that 'stat record' kept, and any metrics that they give.",
      .options = input->input_options() + figures->options() + output->options(),
      .run = [=](const Invocation&) { return run_stat_report(*input, *output, *figures); }};
}

}  // namespace reperf
