#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/counts.h"
#include "format/files/features/machine_layout.h"

namespace reperf {

/// What gets a row of its own for each event. No aggregator makes rows for PCIe's root ports: each
/// has events of its own.
enum class Aggregation : u8 { global, cpu, core, die, socket, node, thread, cluster, cache, port };

/// A figure derived from a count and others, such as instructions per cycle.
struct RowMetric {
  double value = 0;
  std::string unit;
  int decimals = 3;
  bool is_percentage = false;
  /// The rest is for a metric that was asked for. This is its position among those.
  std::optional<size_t> number;
  std::string pmu;
  /// As in MetricValue.
  double seen = 1;
  std::optional<bool> passes_threshold;
};

enum class CountState : u8 { counted, not_counted, not_supported };

struct StatRow {
  /// Such as "CPU3", "S0-D0-C1" or "bash-123"; empty for the whole target.
  std::string place;
  /// How many CPUs it sums.
  u32 cpus = 0;
  size_t event = 0;
  CountState state = CountState::not_counted;
  /// In the event's unit, scaled up for the time that it was off the hardware.
  double value = 0;
  u64 enabled_nanos = 0;
  u64 running_nanos = 0;
  /// Over repeated runs, the standard error as a share of the mean.
  double noise = 0;
  std::vector<RowMetric> metrics;
};

struct StatTable {
  EventSpecs events;
  Aggregation aggregation = Aggregation::global;
  std::vector<StatRow> rows;
  /// The time that the counts cover, and when that ended, counting from the start.
  u64 elapsed_nanos = 0;
  u64 end_nanos = 0;
  double elapsed_noise = 0;
  u64 runs = 1;
  std::optional<CommandExit> command;
  /// Whether values are scaled up, and whether they are of tasks wherever those ran.
  bool is_scaled = true;
  bool follows_tasks = false;
  /// The elapsed time of each run, if there were several.
  std::vector<u64> run_nanos;
};

/// Adds one event's rows for several kinds of core.
class CountSum {
 public:
  explicit CountSum(const StatTable& table) : table_(table) {}

  void add(const StatRow& row);
  [[nodiscard]] StatRow total() const;

 private:
  const StatTable& table_;
  std::optional<StatRow> sum_;
  /// What the rows saw, before scaling.
  double seen_ = 0;
  u64 longest_enabled_ = 0;
  bool spans_kinds_ = false;
};

/// Needed for rows by core, die, socket or node.
using CpuLocator = std::function<CpuPlace(Cpu)>;

/// What only some rows need.
struct PlaceDetails {
  /// For rows by cluster or cache.
  CpuSharing sharing;
  u32 cache_level = 0;
  /// Among rows for CPUs, an event with the term percore has its core's sum in each of them, in
  /// place of a row for the core.
  bool repeats_core_sums = false;
};

/// Turns one run's snapshots into tables, each for the time since the one before.
class StatAggregator {
 public:
  StatAggregator(Aggregation aggregation, bool scale, CpuLocator locate = {},
                 PlaceDetails details = {})
      : aggregation_(aggregation),
        scale_(scale),
        locate_(std::move(locate)),
        details_(std::move(details)) {}

  /// Notes the counts, without making a table.
  void take(const CountSnapshot& snapshot);
  /// Takes the snapshot, and returns the table for the time since the one before.
  StatTable next_table(const CountSnapshot& snapshot);
  /// The table for all the time up to the latest snapshot; nothing before the first.
  [[nodiscard]] std::optional<StatTable> table_since_start() const;

 private:
  struct Place {
    std::array<i32, 3> order{};
    std::string name;

    auto operator<=>(const Place&) const = default;
  };

  /// By event and core: the CPUs on which the event was counted.
  using CoreCpus = std::map<std::pair<size_t, Place>, std::set<Place>>;

  Place place_of_cpu(Cpu cpu, Aggregation aggregation);
  /// Only for the events that have the term percore, and only if there is a row for each CPU.
  CoreCpus find_core_cpus(const Counts& counts);
  /// The places of the rows that the cell counts in.
  std::vector<Place> places_of(const CellCount& cell, const CountSnapshot& snapshot,
                               const CoreCpus& core_cpus);
  void assign_rows(const CountSnapshot& snapshot);
  /// `earlier` has the values of the cells at `start_nanos`, or is empty for zeros.
  [[nodiscard]] StatTable table_since(const std::vector<CounterValue>& earlier,
                                      u64 start_nanos) const;

  Aggregation aggregation_;
  bool scale_;
  CpuLocator locate_;
  PlaceDetails details_;
  std::map<std::pair<Cpu, Aggregation>, Place> cpu_places_;
  /// The table of the latest snapshot, with no counts in its rows.
  StatTable blank_;
  std::vector<std::vector<size_t>> rows_of_cell_;
  /// The value of each cell in that snapshot.
  std::vector<CounterValue> latest_;
  bool has_snapshot_ = false;
};

/// The mean of repeated runs, with the noise filled in.
StatTable average_runs(const std::vector<StatTable>& runs);

}  // namespace reperf
