#pragma once

#include <map>

#include "cli/shared/running/target_options.h"
#include "format/metrics/metric.h"
#include "kernel/metrics/metric_plan.h"

namespace reperf {

/// What becomes of a metric that was named, if its events were not recorded.
enum class MissingEvents : u8 { refuse, leave_out };

/// The options that name metrics, and the way from those to events and formulas.
class MetricOptions {
 public:
  /// -M, --metric and --metric-file.
  OptionTable options();
  /// --metric-no-group, --metric-no-merge and --metric-no-threshold.
  OptionTable grouping_options();

  /// Names a metric or a group, as -M does.
  void add(std::string_view word) { words_.emplace_back(word); }
  /// Names the top-down levels from 1 to this one; 0 stands for the deepest that is built in.
  void add_top_down(unsigned deepest) { top_down_level_ = deepest; }
  [[nodiscard]] bool any() const { return names_some() || !own_.empty() || !files_.empty(); }

  /// Settings that `add_events` uses. By default each kind of core gets its own figures.
  MetricPlanOptions& planning() { return planning_; }

  /// Adds the metrics' events, in their groups, to those of `targets`. `evaluate_metrics` takes the
  /// result and a table of their counts. `notify` hears of the members of a group that are left
  /// out.
  BoundMetrics add_events(TargetOptions& targets, const Target& target, const Notify& notify) const;

  /// The metrics over a recording's events, whose positions are their inputs.
  [[nodiscard]] BoundMetrics bind_to_recording(const std::string& cpu_id,
                                               std::span<const std::string> event_names,
                                               MissingEvents missing) const;

 private:
  struct Selection {
    MetricCatalog catalog;
    std::vector<MetricChoice> choices;
  };

  [[nodiscard]] bool names_some() const { return !words_.empty() || top_down_level_; }
  void select(const VendorTables& tables, const PmuCatalog& pmus, Selection& selection) const;

  std::vector<std::string> words_;
  std::optional<unsigned> top_down_level_;
  std::vector<Metric> own_;
  std::vector<std::string> files_;
  MetricPlanOptions planning_;
  /// By processor id. They are kept because a --metric-file may be a pipe, which can be read only
  /// once.
  mutable std::map<std::string, Selection> of_recordings_;
};

}  // namespace reperf
