#pragma once

#include "analysis/report/table/histogram.h"
#include "cli/commands/report/report_modes.h"
#include "cli/commands/report/thread_view.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/running/metric_options.h"
#include "cli/shared/views/call_graph_option.h"
#include "cli/syntax/command.h"
#include "output/report/annotation_text.h"
#include "output/report/report_text.h"

namespace reperf {

struct ReportRequest {
  HistogramOptions histogram;
  SortOptions sort;
  ReportModes modes;
  MetricOptions metrics;
  ThreadView threads;
  ReportStyle style;
  AnnotationOptions annotation;
  bool stats = false;
  bool tasks = false;
  bool mappings = false;
  bool critical_path = false;
  bool json = false;
  bool only_named = false;
  bool merges_core_kinds = false;
  bool wants_text = false;
  bool wants_browser = false;
  /// Options were given that give text unless the browser is asked for.
  bool shapes_table = false;
  bool shapes_rows = false;
  OptionNames typed;
  std::optional<bool> children;
  std::optional<bool> call_trees;
  std::optional<ChainOrder> order;
};

/// `report`, for a command that presets it or adds options.
Command report_command(const std::shared_ptr<InputOptions>& input,
                       const std::shared_ptr<ReportRequest>& request);

}  // namespace reperf
