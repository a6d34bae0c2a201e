#pragma once

#include "capture/counting/count_writer.h"
#include "cli/commands/counting/stat_events.h"
#include "cli/commands/counting/stat_figures.h"
#include "cli/commands/counting/stat_output.h"
#include "cli/commands/counting/stat_ports.h"

namespace reperf {

struct StatRequest {
  CountingOptions counting;
  /// 0 repeats until interrupted.
  u64 repeat = 1;
  size_t detail = 0;
  bool no_events = false;
  bool lists_runs = false;
  bool syncs = false;
  EventArrangement arrangement;
  /// The value of --iostat, and the ports that it stands for.
  std::optional<std::string> port_choice;
  std::optional<RootPorts> ports;
  /// Shell commands around each run.
  std::optional<std::string> before;
  std::optional<std::string> after;
  std::shared_ptr<StatFigures> figures = std::make_shared<StatFigures>();
  /// Where `stat record` keeps the counts.
  std::optional<std::string> recording;
  /// Whether an option said what to count, which means nothing to `stat report`.
  bool shapes_counting = false;
};

/// Counts each run and prints the tables. `writer` keeps the counts, and `notify` gets the notes
/// that follow the tables; either may be null.
RunOutcome count_and_print(const StatRequest& request, const EventSources& sources,
                           RunEnvironment& environment, StatOutput& output, CountWriter* writer,
                           const Notify& notify);

}  // namespace reperf
