#include "selftest/pmu_checks.h"

#include <unistd.h>

#include <cmath>
#include <deque>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/samples/branches.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring.h"
#include "reperf/counting.h"
#include "selftest/known_loop.h"

namespace reperf {
namespace {

/// Switching the events on and off takes some instructions too, and some cores count interrupts.
constexpr double kExact = 0.001;

bool is_near(u64 count, u64 expected, double tolerance) {
  return std::abs(static_cast<double>(count) / static_cast<double>(expected) - 1) <= tolerance;
}

CheckResult skip(std::string reason) { return {Verdict::skipped, std::move(reason)}; }

void add_loop(CounterSet& counters) {
  counters.start();
  run_known_loop();
  counters.stop();
}

CounterSet count_loop(std::string_view events) {
  CounterSet counters(events);
  add_loop(counters);
  return counters;
}

CheckResult check_loop_count(std::string_view name, u64 expected) {
  const std::string event = formatted("{}:u", name);
  const u64 count = count_loop(event)[event];
  return judge(is_near(count, expected, kExact),
               formatted("{} {} were counted as {}", expected, name, count));
}

bool has_core_capability(const PmuCatalog& pmus, std::string_view name, u64 least) {
  return std::ranges::any_of(
      pmus.all(), [&](const Pmu& pmu) { return pmu.is_core() && pmu.capability(name) >= least; });
}

/// What the samples of user code said while the loop ran.
struct LoopSamples {
  u64 all = 0;
  u64 in_loop = 0;
  u64 exact = 0;
  u64 branches = 0;
  u64 branches_in_loop = 0;

  void add(const Record& record, const SampleLayout& layout, const KnownLoop& loop) {
    if (record.type != RecordType::sample || record.mode() != CpuMode::user) return;
    Sample sample;
    layout.decode_head(record, sample);
    layout.decode_tail(record, sample);
    ++all;
    in_loop += loop.contains(raw(sample.ip)) ? 1 : 0;
    exact += (record.misc & PERF_RECORD_MISC_EXACT_IP) != 0 ? 1 : 0;
    for (size_t index = 0; index < count_branches(sample); ++index, ++branches) {
      const Branch branch = branch_of(sample, index, record.order);
      branches_in_loop += loop.contains(raw(branch.from)) && loop.contains(raw(branch.to)) ? 1 : 0;
    }
  }

  [[nodiscard]] CheckResult judge_part(u64 part, u64 whole, std::string_view complaint) const {
    if (all < 5) return judge(false, formatted("only {} arrived", counted(all, "sample")));
    return judge(whole > 0 && part >= whole * 4 / 5,
                 formatted("{} of {} {}", whole - part, whole, complaint));
  }
};

LoopSamples sample_loop(std::string_view name, const EventSources& sources, u64 branch_filter = 0) {
  constexpr u64 kPeriod = 1'000'003;
  constexpr u64 kRuns = 5;
  EventSpecs events = parse_events(name, sources);
  for (EventSpec& event : events) {
    event.attr.period = kPeriod;
    event.attr.sample_type = PERF_SAMPLE_IP | (branch_filter != 0 ? PERF_SAMPLE_BRANCH_STACK : 0);
    event.attr.branch_sample_type = branch_filter;
  }
  EventGrid grid(std::move(events), {Cpu::any}, {Task{Pid{::getpid()}, Tid{::gettid()}}}, 1);
  open_grid(grid, {.purpose = Purpose::sampling});
  std::deque<Ring> rings;
  for (size_t at = 0; at < grid.size(); ++at) rings.emplace_back(grid.fd(at), RingShape{16});

  const SampleLayout layout(grid.events()[0].attr);
  LoopSamples samples;
  for (u64 run = 0; run < kRuns; ++run) {
    grid.set_enabled(true, every_event);
    const KnownLoop loop = run_known_loop();
    grid.set_enabled(false, every_event);
    std::string records;
    for (Ring& ring : rings) ring.drain_into(records, {});
    for_each_record(records, ByteOrder::native,
                    [&](const Record& record, size_t) { samples.add(record, layout, loop); });
  }
  return samples;
}

}  // namespace

CheckResult check_instructions(const CheckContext& /*context*/) {
  return check_loop_count("instructions", KnownLoop::kInstructions);
}

CheckResult check_branches(const CheckContext& /*context*/) {
  return check_loop_count("branches", KnownLoop::kBranches);
}

CheckResult check_multiplexing(const CheckContext& /*context*/) {
  // More than any core has counters. They move on by one at each tick, which may be 10 ms, so the
  // estimates get time to settle.
  constexpr size_t kEvents = 24;
  constexpr u64 kMostRuns = 128;
  CounterSet counters(join(std::vector<std::string_view>(kEvents, "instructions:u"), ","));
  for (u64 runs = 1;; ++runs) {
    add_loop(counters);
    const u64 expected = runs * KnownLoop::kInstructions;
    const std::vector<Count> counts = counters.read();
    const auto wrong = std::ranges::find_if(
        counts, [&](const Count& count) { return !is_near(count.value, expected, 0.15); });
    if (wrong == counts.end()) {
      return std::ranges::any_of(counts,
                                 [](const Count& count) { return count.running_share < 0.99; })
                 ? CheckResult{}
                 : skip("this PMU counts all of its events at once");
    }
    if (runs == kMostRuns) {
      return judge(false, formatted("{} instructions were estimated as {} from {:.0f}% of the time",
                                    expected, wrong->value, 100 * wrong->running_share));
    }
  }
}

CheckResult check_kinds_of_core(const CheckContext& context) {
  const std::vector<const Pmu*>& kinds = context.sources.pmus.hybrid_cores();
  if (kinds.empty()) return skip("no PMUs tell kinds of core apart here");
  for (const Pmu* kind : kinds) {
    ScopedAffinity affinity;
    if (!move_to_cores_of(*kind, affinity))
      return skip(formatted("this process may not run on the cores of {}", kind->name()));
    const CounterSet counters = count_loop("instructions:u");
    const u64 own = counters[formatted("{}/instructions:u/", kind->name())];
    const u64 all = counters["instructions:u"];
    if (own == all && is_near(own, KnownLoop::kInstructions, kExact)) continue;
    return judge(false, formatted("{} instructions on {} were counted as {}, and {} on other kinds",
                                  KnownLoop::kInstructions, kind->name(), own, all - own));
  }
  return {};
}

CheckResult check_top_down(const CheckContext& context) {
  const std::vector<Pmu>& pmus = context.sources.pmus.all();
  const auto pmu =
      std::ranges::find_if(pmus, [](const Pmu& each) { return each.has_alias("slots"); });
  if (pmu == pmus.end()) return skip("no PMU here has the event 'slots'");
  ScopedAffinity affinity;
  if (!move_to_cores_of(*pmu, affinity))
    return skip(formatted("this process may not run on the cores of {}", pmu->name()));
  std::vector<std::string> names;
  for (const std::string_view alias :
       {"slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"})
    names.push_back(formatted("{}/{}/u", pmu->name(), alias));
  const CounterSet counters = count_loop(formatted("{{{}}}", join(names, ",")));
  const u64 slots = counters[names[0]];
  const u64 retiring = counters[names[1]];
  u64 shares = 0;
  for (const std::string& name : std::span(names).subspan(1)) shares += counters[name];
  // The hardware gives each share in 255ths.
  if (slots == 0 || !is_near(shares, slots, 0.03))
    return judge(false, formatted("the shares of {} slots add up to {}", slots, shares));
  // Cores fuse some instructions, so that two take one slot.
  return judge(
      is_near(retiring, KnownLoop::kInstructions, 0.5),
      formatted("{} instructions retired in {} slots", KnownLoop::kInstructions, retiring));
}

CheckResult check_cycle_samples(const CheckContext& context) {
  const LoopSamples samples = sample_loop("cycles:u", context.sources);
  return samples.judge_part(samples.in_loop, samples.all, "samples lie outside the running loop");
}

CheckResult check_precise_samples(const CheckContext& context) {
  const PmuCatalog& pmus = context.sources.pmus;
  const std::vector<const Pmu*> ibs = pmus.matching("ibs_op");
  if (ibs.empty() && !has_core_capability(pmus, "max_precise", 2))
    return skip("no PMU here gives exact addresses");
  if (!ibs.empty() && !ibs[0]->has_field("swfilt") &&
      !Permissions::current().allows(kLevelForKernel))
    return skip("IBS cannot leave out the kernel, which this user may not observe");
  const LoopSamples samples = sample_loop("cycles:pp", context.sources);
  return samples.judge_part(std::min(samples.exact, samples.in_loop), samples.all,
                            "samples lack an exact address in the running loop");
}

CheckResult check_branch_records(const CheckContext& context) {
  if (!has_core_capability(context.sources.pmus, "branches", 1))
    return skip("no PMU here records branches");
  const LoopSamples samples =
      sample_loop("cycles:u", context.sources, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
  return samples.judge_part(samples.branches_in_loop, samples.branches,
                            "branches are not the running loop's");
}

}  // namespace reperf
