#pragma once

#include "analysis/counts/stat_table.h"
#include "cli/shared/running/metric_options.h"

namespace reperf {

/// The metrics of `stat` and `stat report`, from their options to the figures in a table.
class StatFigures {
 public:
  OptionTable options();
  /// The options that change what is counted, which `stat report` lacks.
  OptionTable counting_options();

  [[nodiscard]] bool any() const {
    return is_top_down() || transactions_ || smi_cost_ || options_.any();
  }
  [[nodiscard]] bool wants_smi_cost() const { return smi_cost_; }
  /// Whether the figures say enough without their counts.
  [[nodiscard]] bool stand_alone() const { return is_top_down() || smi_cost_; }
  [[nodiscard]] bool is_top_down() const { return top_down_ || level_; }

  /// Adds the metrics' events to those of `targets`.
  void add_events(TargetOptions& targets, const Target& target, const Notify& notify);
  /// Gives the metrics' events their cgroup, and removes the kinds of core that --cputype rules
  /// out.
  void settle_events(EventSpecs& events, const EventSources& sources) const;

  /// For `stat report`, in place of `add_events`.
  void bind_to_recording(const std::string& cpu_id, const EventSpecs& events);

  void fill_in(StatTable& table) const;

  /// For --topdown: a sentence on the largest cause, and the command line that finds where it
  /// arises. `totals` has one place, and covers the whole run. `target` is null for a recording.
  [[nodiscard]] std::vector<std::string> conclusion(StatTable totals, const Target* target,
                                                    const EventSources* sources) const;

 private:
  /// Names the metrics that options such as --topdown stand for.
  void name_implied_metrics();
  void number_recorded_events(StatTable& table) const;
  [[nodiscard]] const Pmu* chosen_cores(const PmuCatalog& pmus) const;

  MetricOptions options_;
  bool top_down_ = false;
  /// 0 for the deepest that is built in.
  std::optional<unsigned> level_;
  bool transactions_ = false;
  bool smi_cost_ = false;
  bool merges_kinds_ = false;
  std::optional<std::string> cpu_type_;
  /// For each event of a recording, the number by which the metrics know it.
  std::vector<u32> recorded_inputs_;
  BoundMetrics metrics_;
};

}  // namespace reperf
