#include "cli/commands/stat_report.h"

#include "analysis/counts/recorded_counts.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/shared/input_options.h"

namespace reperf {
namespace {

int run_stat_report(InputOptions& input, StatOutput& output) {
  const auto session = input.start(input.open(), false, true);
  const Features& features = session->recording().features;
  const auto place_of = [&](Cpu cpu) {
    return raw(cpu) >= 0 && raw(cpu) < std::ssize(features.cpu_places)
               ? features.cpu_places[raw(cpu)]
               : CpuPlace{};
  };

  std::optional<StatAggregator> aggregator;
  replay_counts(*session, [&](const CountSnapshot& snapshot, const StatConfig& config) {
    if (!aggregator) {
      output.follow(config);
      const bool by_cpu = output.aggregation() != Aggregation::global &&
                          output.aggregation() != Aggregation::thread;
      if (by_cpu && !snapshot.counts.cells.empty() && snapshot.counts.cells[0].cpu == Cpu::any) {
        throw Error("these counts were not taken for each CPU",
                    "Record them with 'reperf stat record -a'.");
      }
      output.open(config.interval_millis != 0, input.path());
      aggregator = output.make_aggregator(place_of);
    }
    output.print(aggregator->next_table(snapshot),
                 formatted("'{}'", printable(join(features.command_line, " "))));
  });
  const int status = input.conclude(*session);
  if (!aggregator && status == 0) {
    throw Error(formatted("'{}' holds no counts", session->recording().name),
                "Make some with 'reperf stat record COMMAND'; for samples, use 'reperf report'.");
  }
  return status;
}

}  // namespace

Command stat_report_command(const std::shared_ptr<StatOutput>& output) {
  const auto input = std::make_shared<InputOptions>();
  return {.description = "Shows the counts that 'stat record' kept.",
          .options = input->input_options() + output->options(),
          .run = [=](const Invocation&) { return run_stat_report(*input, *output); }};
}

}  // namespace reperf
