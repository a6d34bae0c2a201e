#include "kernel/events/event_parser.h"

#include <gmock/gmock.h>
#include <linux/hw_breakpoint.h>

#include "base/strings/formatted.h"
#include "capture/sampling/sampling_plan.h"
#include "support/scratch.h"

namespace reperf {
namespace {

using testing::HasSubstr;
using enum AttrFlag;

/// A constructed /sys and tracefs.
class EventParser : public testing::Test {
 protected:
  void add_pmu(std::string_view name,
               std::initializer_list<std::pair<const char*, const char*>> files) {
    for (const auto& [file, contents] : files) {
      tree_.write(formatted("sys/bus/event_source/devices/{}/{}", name, file),
                  formatted("{}\n", contents));
    }
  }

  void make_hybrid() {
    tree_.write("sys/devices/system/cpu/online", "0-23\n");
    add_pmu("cpu_core", {{"type", "4"},
                         {"cpus", "0-15"},
                         {"format/event", "config:0-7"},
                         {"format/umask", "config:8-15"},
                         {"format/ldlat", "config1:0-15"},
                         {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"}});
    add_pmu("cpu_atom", {{"type", "10"},
                         {"cpus", "16-23"},
                         {"format/event", "config:0-7"},
                         {"format/umask", "config:8-15"},
                         {"format/ldlat", "config1:0-15"},
                         {"events/mem-loads", "event=0xd0,umask=0x5,ldlat=3"}});
  }

  void make_two_sockets() {
    tree_.write("sys/devices/system/cpu/online", "0-35\n");
    add_pmu("cpu", {{"type", "4"},
                    {"format/event", "config:0-7,32-35"},
                    {"format/inv", "config:23"},
                    {"format/core", "config2:0-3"},
                    {"events/per-core", "event=1,core=?"}});
    for (const auto& [name, type] :
         {std::pair("uncore_imc_0", "14"), {"uncore_imc_1", "15"}, {"uncore_imc_10", "16"}}) {
      add_pmu(name, {{"type", type},
                     {"cpumask", "0,18"},
                     {"format/event", "config:0-7"},
                     {"format/umask", "config:8-15"},
                     {"events/cas_count_read", "event=0x04,umask=0x03"},
                     {"events/cas_count_read.scale", "6.103515625e-5"},
                     {"events/cas_count_read.unit", "MiB"}});
    }
    add_pmu("uncore_imc_free_running_0", {{"type", "30"}, {"cpumask", "0,18"}});
  }

  EventSpecs parse(std::string_view text) {
    tree_.write("tracing/events/sched/sched_switch/id", "316\n");
    tree_.write("tracing/events/sched/sched_wakeup/id", "318\n");
    tree_.write("tracing/events/sched/enable", "0\n");
    return parse_events(text, {PmuCatalog(tree_.path("sys")), Tracefs(tree_.path("tracing"))});
  }

  /// Each event as "name type config cpus", with a leading + for a group's member.
  std::vector<std::string> summary(const EventSpecs& events) {
    std::vector<std::string> lines;
    for (const EventSpec& event : events) {
      lines.push_back(formatted("{}{} {} {:#x} {}", event.follows_leader ? "+" : "", event.name,
                                event.attr.type, event.attr.config,
                                event.cpus ? format_cpu_list(*event.cpus) : "all"));
    }
    return lines;
  }

  EventSpecs plan(std::string_view text, const Target& target) {
    return plan_sampling(parse(text), {.period = 1}, target, {}, Topology(tree_.path("sys")), {})
        .events;
  }

  std::string mistake(std::string_view text) {
    return error_of([&] { parse(text); });
  }

 private:
  Scratch tree_;
};

using Lines = std::vector<std::string>;

TEST_F(EventParser, KnowsEveryKindOfName) {
  EXPECT_EQ(summary(parse(
                "cycles,cs,L1-dcache-load-misses,dTLB-stores,branch-loads,r1a8,sched:sched_*:k")),
            (Lines{"cycles 0 0x0 all", "cs 1 0x3 all", "L1-dcache-load-misses 3 0x10000 all",
                   "dTLB-stores 3 0x103 all", "branch-loads 3 0x5 all", "r1a8 4 0x1a8 all",
                   "sched:sched_switch:k 2 0x13c all", "sched:sched_wakeup:k 2 0x13e all"}));
  EXPECT_EQ(parse("duration_time")[0].tool, ToolEvent::duration);
}

TEST_F(EventParser, ReadsBreakpoints) {
  const EventSpecs events = parse("mem:0x1000/8:w:u,mem:4096");
  EXPECT_EQ(std::tuple(events[0].attr.config1, events[0].attr.config2, events[0].attr.bp_type),
            std::tuple(0x1000U, 8U, HW_BREAKPOINT_W));
  EXPECT_TRUE(events[0].attr.has(exclude_kernel));
  EXPECT_EQ(std::tuple(events[1].attr.config2, events[1].attr.bp_type),
            std::tuple(4U, HW_BREAKPOINT_RW));
}

TEST_F(EventParser, CombinesModifiersOfEventsAndGroups) {
  const EventSpecs events = parse("pair{cycles:kpp,instructions}:uSDW,cycles:GP,cycles:h");
  EXPECT_EQ(events[0].group_name, "pair");
  EXPECT_FALSE(events[0].attr.has(exclude_kernel) || events[0].attr.has(exclude_user));
  EXPECT_EQ(events[0].attr.precise_ip, 2U);
  EXPECT_TRUE(events[0].attr.has(pinned) && events[0].sample_reads &&
              events[0].attr.has(exclude_guest));
  EXPECT_TRUE(events[1].follows_leader && events[1].weak_group &&
              events[1].attr.has(exclude_kernel));
  EXPECT_FALSE(events[1].attr.has(pinned));
  EXPECT_TRUE(events[2].attr.has(exclude_host) && !events[2].attr.has(exclude_guest) &&
              events[2].highest_precision);
  EXPECT_TRUE(events[3].attr.has(exclude_user) && !events[3].attr.has(exclude_hv));
}

TEST_F(EventParser, ReadsTermsOfSingleEvents) {
  const EventSpec event = parse("sched:sched_switch/period=0x10,call-graph=no,name='a,b/c'/u")[0];
  EXPECT_EQ(event.name, "a,b/c");
  EXPECT_EQ(event.terms.period, 16U);
  EXPECT_EQ(event.terms.call_graph, CallGraph::none);
  EXPECT_TRUE(event.attr.has(exclude_kernel));
}

TEST_F(EventParser, PointsAtMistakes) {
  make_two_sockets();
  EXPECT_THAT(mistake("cs,cylces"), HasSubstr("    cs,cylces\n       ^\nDid you mean 'cycles'?"));
  EXPECT_THAT(mistake("cs:uz"), HasSubstr("unknown modifier 'z'\n    cs:uz\n        ^"));
  EXPECT_THAT(mistake("cpu/evnt=1/"),
              HasSubstr("    cpu/evnt=1/\n        ^\nDid you mean 'event'?"));
  EXPECT_THAT(mistake("cpu/event=0x1000/"),
              HasSubstr("              ^\nIt holds values up to 0xfff."));
  EXPECT_THAT(mistake("cs,{cs,faults"), HasSubstr("never closed\n    cs,{cs,faults\n       ^"));
  EXPECT_THAT(mistake("sched:sched_swtich"), HasSubstr("Did you mean 'sched:sched_switch'?"));
  EXPECT_THAT(mistake("cpu/per-core/"), HasSubstr("Write cpu/per-core,core=VALUE/."));
  for (const char* bad : {"", ",", "cs,", "{}", "{{cs}}", "cs}", "cs/period/=", "cs/period=/",
                          "cpu/event=1", "mem:", "mem:1:wx", "cs:pppp", "nope/a=1/"}) {
    EXPECT_THAT(mistake(bad), HasSubstr("^")) << bad;
  }
}

TEST_F(EventParser, GivesAHybridMachineAnEventForEachKindOfCore) {
  make_hybrid();
  EXPECT_EQ(
      summary(parse("cycles:u,LLC-loads,r3c,cs")),
      (Lines{"cpu_core/cycles:u/ 0 0x400000000 0-15", "cpu_atom/cycles:u/ 0 0xa00000000 16-23",
             "cpu_core/LLC-loads/ 3 0x400000002 0-15", "cpu_atom/LLC-loads/ 3 0xa00000002 16-23",
             "cpu_core/r3c/ 4 0x3c 0-15", "cpu_atom/r3c/ 10 0x3c 16-23", "cs 1 0x3 all"}));
  EXPECT_EQ(summary(parse("cpu_atom/instructions/,mem-loads")),
            (Lines{"cpu_atom/instructions/ 0 0xa00000001 16-23", "cpu_core/mem-loads/ 4 0x1cd 0-15",
                   "cpu_atom/mem-loads/ 10 0x5d0 16-23"}));
  EXPECT_EQ(parse("cpu_core/mem-loads,ldlat=30/")[0].attr.config1, 30U);
}

TEST_F(EventParser, RepeatsAGroupForEachKindOfCore) {
  make_hybrid();
  EXPECT_EQ(summary(parse("{cycles,mem-loads,faults}")),
            (Lines{"cpu_core/cycles/ 0 0x400000000 0-15", "+cpu_core/mem-loads/ 4 0x1cd 0-15",
                   "+faults 1 0x2 0-15", "cpu_atom/cycles/ 0 0xa00000000 16-23",
                   "+cpu_atom/mem-loads/ 10 0x5d0 16-23", "+faults 1 0x2 16-23"}));
}

TEST_F(EventParser, ChosenCpusCutCoreEventsDown) {
  make_hybrid();
  EXPECT_EQ(summary(plan("cycles", {.cpus = parse_cpu_list("14-17")})),
            (Lines{"cpu_core/cycles/ 0 0x400000000 14-15", "cpu_atom/cycles/ 0 0xa00000000 16-17",
                   "dummy:HG 1 0x9 all"}));
  EXPECT_EQ(summary(plan("cycles", {.cpus = parse_cpu_list("3")})),
            (Lines{"cpu_core/cycles/ 0 0x400000000 3", "dummy:HG 1 0x9 all"}));
}

TEST_F(EventParser, OpensPackageEventsOncePerSocketAndBox) {
  make_two_sockets();
  for (const char* name : {"uncore_imc/cas_count_read/", "imc/cas_count_read/", "cas_count_read"}) {
    const EventSpecs events = parse(name);
    const std::string shown = name;
    EXPECT_EQ(summary(events), (Lines{shown + " 14 0x304 0,18", shown + " 15 0x304 0,18",
                                      shown + " 16 0x304 0,18"}));
    EXPECT_TRUE(events[0].machine_wide && !events[0].continues_previous &&
                events[2].continues_previous);
    EXPECT_EQ(std::pair(events[1].scale, events[1].unit),
              std::pair(6.103515625e-5, std::string("MiB")));
  }
  EXPECT_EQ(summary(plan("uncore_imc_1/event=1/", {.cpus = parse_cpu_list("5")}))[0],
            "uncore_imc_1/event=1/ 15 0x1 5");
}

TEST_F(EventParser, SpreadsAValueOverItsBitRanges) {
  make_two_sockets();
  EXPECT_EQ(parse("cpu/event=0x1c2,inv/")[0].attr.config, 0x1008000c2U);
  EXPECT_EQ(parse("cpu/per-core,core=5/")[0].attr.config2, 5U);
}

}  // namespace
}  // namespace reperf
