#include "analysis/counts/stat_table.h"

#include <gmock/gmock.h>

#include "base/strings/formatted.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/topology.h"
#include "output/stat/stat_text.h"
#include "support/scratch.h"

namespace reperf {
namespace {

using testing::HasSubstr;

class StatTables : public testing::Test {
 protected:
  void count(std::string_view events) {
    counts_.events = parse_events(events, {PmuCatalog(tree_.root())});
  }

  std::string next(StatAggregator& aggregator, u64 nanos,
                   const StatStyle& style = {StatFormat::csv, ","}) {
    return format_stat(aggregator.next_table({counts_, nanos, std::nullopt, names_}), style, "it");
  }

  Scratch tree_;
  Counts counts_;
  std::map<Tid, std::string> names_;
};

TEST_F(StatTables, ScalesEachIntervalByItsOwnRunningShare) {
  count("cycles");
  StatAggregator aggregator(Aggregation::global, true);
  counts_.cells = {{0, Cpu::any, {}, {100, 1000, 1000}}};
  EXPECT_EQ(next(aggregator, 1000), "100,,cycles,1000,100.00,,\n");
  counts_.cells[0].count = {150, 2000, 1250};
  EXPECT_EQ(next(aggregator, 2000), "200,,cycles,250,25.00,,\n");
  counts_.cells[0].count = {150, 3000, 1250};
  EXPECT_EQ(next(aggregator, 3000), "<not counted>,,cycles,0,0.00,,\n");
}

TEST_F(StatTables, DerivesPerfsColumns) {
  count("task-clock,cycles,instructions,branches,branch-misses,instructions:u");
  for (const u64 value : {2'000'000, 6'000'000, 9'000'000, 1'000'000, 25'000, 7}) {
    counts_.cells.push_back({counts_.cells.size(), Cpu::any, {}, {value, 10, 10}});
  }
  counts_.cells[4].count.running = 5;
  StatAggregator aggregator(Aggregation::global, true);
  EXPECT_THAT(next(aggregator, 4'000'000, {.thousands_separator = ","}),
              HasSubstr("              2.00 msec task-clock                       #    0.500 CPUs "
                        "utilized          \n"
                        "         6,000,000      cycles                           #    3.000 GHz   "
                        "                 \n"
                        "         9,000,000      instructions                     #    1.50  insn "
                        "per cycle         \n"
                        "         1,000,000      branches                         #  500.000 M/sec "
                        "                 \n"
                        "            50,000      branch-misses                    #    5.00% of "
                        "all branches          (50.00%)\n"
                        "                 7      instructions:u                                    "
                        "                 \n"));
}

TEST_F(StatTables, AddsUpBoxesAndCpusForEachSocket) {
  for (const int box : {0, 1}) {
    const std::string pmu = formatted("bus/event_source/devices/uncore_imc_{}/", box);
    tree_.write(pmu + "type", std::to_string(14 + box));
    tree_.write(pmu + "cpumask", "0,2");
  }
  for (const int cpu : {0, 1, 2, 3})
    tree_.write(formatted("devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
                std::to_string(cpu / 2));
  count("cs,imc/config=1/");
  for (const i32 cpu : {0, 1, 2, 3})
    counts_.cells.push_back({0, Cpu{cpu}, {}, {u64{1} << cpu, 1, 1}});
  for (const size_t event : {1, 2}) {
    for (const i32 cpu : {0, 2})
      counts_.cells.push_back({event, Cpu{cpu}, {}, {100 * event + cpu, 1, 1}});
  }
  StatAggregator aggregator(Aggregation::socket, true,
                            [&](Cpu cpu) { return Topology(tree_.root()).place_of(cpu); });
  EXPECT_EQ(next(aggregator, 1),
            "S0,2,3,,cs,2,100.00,,\nS0,1,300,,imc/config=1/,2,100.00,,\n"
            "S1,2,12,,cs,2,100.00,,\nS1,1,304,,imc/config=1/,2,100.00,,\n");
}

TEST_F(StatTables, GivesTheStandardErrorOfRepeatedRuns) {
  count("cs");
  std::vector<StatTable> runs;
  for (const u64 value : {90, 100, 110}) {
    counts_.cells = {{0, Cpu::any, {}, {value, 1, 1}}};
    runs.push_back(
        StatAggregator(Aggregation::global, true).next_table({counts_, 1, std::nullopt, names_}));
  }
  EXPECT_EQ(format_stat(average_runs(runs), {StatFormat::csv, ";"}, ""),
            "100;;cs;5.77%;1;100.00;;\n");
}

}  // namespace
}  // namespace reperf
