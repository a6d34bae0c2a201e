#include "selftest/self_checks.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <chrono>
#include <map>
#include <thread>

#include "base/clock_reading.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/machine/topology.h"
#include "reperf/counting.h"
#include "reperf/sampling.h"
#include "selftest/metric_checks.h"
#include "selftest/pmu_checks.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

/// What the event counts while `work` runs.
template <class Work>
u64 count_during(std::string_view event, const Scope& scope, Work work) {
  CounterSet counters(event, scope);
  counters.start();
  work();
  counters.stop();
  return counters[event];
}

std::vector<int> online_cpu_numbers() {
  std::vector<int> numbers;
  for (const Cpu cpu : Topology().online()) numbers.push_back(raw(cpu));
  return numbers;
}

void call_openat(u64 times) {
  for (u64 call = 0; call < times; ++call) UniqueFd(::openat(AT_FDCWD, "/", O_PATH | O_CLOEXEC));
}

u64 thread_cpu_nanos() { return raw(time_on(CLOCK_THREAD_CPUTIME_ID)); }

void spin_steps(u64 steps) {
  for (u64 step = 0; step < steps; ++step) asm volatile("" : "+r"(step));
}

/// Spins in user code, and returns the CPU time that it took.
u64 spin_for(u64 nanos) {
  const u64 start = thread_cpu_nanos();
  while (thread_cpu_nanos() - start < nanos) spin_steps(100'000);
  return thread_cpu_nanos() - start;
}

CheckResult check_vmlinux(const CheckContext& context) {
  const auto path = context.vmlinux
                        ? context.vmlinux
                        : find_vmlinux(running_kernel_build_id(), system_names().release);
  if (!path) return {Verdict::skipped, "no vmlinux of this kernel was found; name one with -k"};
  if (running_kernel_anchor().address == Address{})
    return {Verdict::skipped, "/proc/kallsyms hides addresses from this user"};
  const SymbolComparison result =
      compare_with_kallsyms(open_vmlinux(*path), read_file("/proc/kallsyms").value_or(""));
  if (result.compared == 0) return judge(false, formatted("{} is not a kernel", printable(*path)));
  return judge(result.different == 0,
               formatted("{} of {} functions are not where {} has them, such as {}",
                         result.different, result.compared, printable(*path), result.example));
}

CheckResult check_openat_count(const CheckContext& /*context*/) {
  constexpr u64 kCalls = 137;
  const u64 count = count_during(kOpenatEvent, {}, [] { call_openat(kCalls); });
  return judge(count == kCalls, formatted("{} calls were counted as {}", kCalls, count));
}

CheckResult check_counts_on_each_cpu(const CheckContext& /*context*/) {
  constexpr size_t kThreads = 3;
  const CpuList cpus = Topology().online();
  std::vector<int> tids(kThreads);
  std::array<std::map<Cpu, u64>, kThreads> made;
  std::barrier stage(kThreads + 1);
  const auto make_calls = [&](size_t thread) {
    tids[thread] = ::gettid();
    stage.arrive_and_wait();
    stage.arrive_and_wait();
    // A CPU outside our cpuset gets no calls, and must count none.
    for (const Cpu cpu : cpus)
      call_openat(made[thread][cpu] = move_thread_to(cpu) ? 20 + kThreads * raw(cpu) + thread : 0);
  };
  std::vector<std::jthread> threads;
  for (size_t thread = 0; thread < kThreads; ++thread) threads.emplace_back(make_calls, thread);
  stage.arrive_and_wait();
  std::optional<CounterSet> counters;
  try {
    counters.emplace(kOpenatEvent, Scope{.threads = tids, .cpus = online_cpu_numbers()}).start();
  } catch (...) {
    stage.arrive_and_drop();
    throw;
  }
  stage.arrive_and_wait();
  threads.clear();

  const std::vector<Count> counts = counters->read();
  for (const Count& cell : counts) {
    const u64 calls =
        made[std::find(tids.begin(), tids.end(), cell.thread) - tids.begin()][Cpu{cell.cpu}];
    if (cell.value != calls)
      return judge(false,
                   formatted("{} calls on CPU {} were counted as {}", calls, cell.cpu, cell.value));
  }
  return judge(counts.size() == kThreads * cpus.size(),
               "some CPUs or threads were not counted at all");
}

CheckResult check_samples_arrive(const CheckContext& /*context*/) {
  constexpr u64 kExpected = 50;
  const int own_thread = ::gettid();
  u64 ours = 0;
  StackSampler sampler(
      [&](const StackSample& sample) {
        ours += sample.thread == own_thread && sample.stack[0].address != 0 ? 1 : 0;
      },
      {.frequency = 500});
  spin_for(kExpected * 2 * kNanosPerMilli);
  sampler.stop();
  // Timers are late on busy hosts and under emulation.
  return judge(ours >= kExpected / 4,
               formatted("{} arrived where about {} were due", counted(ours, "sample"), kExpected));
}

CheckResult check_clock(const CheckContext& /*context*/) {
  u64 cpu_nanos = 0;
  const auto start = std::chrono::steady_clock::now();
  const u64 count =
      count_during("task-clock", {}, [&] { cpu_nanos = spin_for(100 * kNanosPerMilli); });
  const u64 wall_nanos = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  // The event also runs while a hypervisor or an interrupt has the CPU, so it lies between the two.
  return judge(count >= cpu_nanos * 98 / 100 && count <= wall_nanos * 102 / 100,
               formatted("task-clock counted {} ns in {} ns of CPU time and {} ns in all", count,
                         cpu_nanos, wall_nanos));
}

CheckResult check_cycles(const CheckContext& /*context*/) {
  constexpr u64 kSteps = 10'000'000;
  const u64 count = count_during("cycles:u", {}, [] { spin_steps(kSteps); });
  return judge(count >= kSteps / 16,
               formatted("a loop of {} steps was counted as {} cycles", kSteps, count));
}

CheckResult check_whole_cpus(const CheckContext& /*context*/) {
  u64 cpu_nanos = 0;
  const u64 count = count_during("cpu-clock", {.cpus = online_cpu_numbers()},
                                 [&] { cpu_nanos = spin_for(10 * kNanosPerMilli); });
  const u64 least = cpu_nanos * Topology().online().size() * 98 / 100;
  return judge(
      count >= least,
      formatted("cpu-clock counted {} ns on all CPUs where at least {} ns passed", count, least));
}

constexpr auto kChecks = std::to_array<SelfCheck>({
    {"vmlinux symbols match kallsyms", check_vmlinux, Requirement::none},
    {"openat calls are counted exactly", check_openat_count, Requirement::openat_tracepoint},
    {"openat calls are counted on each CPU and thread", check_counts_on_each_cpu,
     Requirement::openat_tracepoint},
    {"Samples arrive through the ring", check_samples_arrive, Requirement::ring},
    {"The clock event agrees with the clock", check_clock, Requirement::own_tasks},
    {"The processor counts cycles", check_cycles, Requirement::cycles},
    {"Whole CPUs can be observed", check_whole_cpus, Requirement::whole_cpus},
    {"A loop's instructions are counted exactly", check_instructions, Requirement::instructions},
    {"A loop's branches are counted exactly", check_branches, Requirement::branches},
    {"Multiplexed counts are scaled to the whole", check_multiplexing, Requirement::instructions},
    {"Each kind of core counts its own work", check_kinds_of_core, Requirement::instructions},
    {"Top-down shares add up to the slots", check_top_down, Requirement::cycles},
    {"Samples on cycles land in the running code", check_cycle_samples, Requirement::cycle_samples},
    {"Precise samples have exact addresses", check_precise_samples, Requirement::cycle_samples},
    {"Branch records show the running code", check_branch_records, Requirement::cycle_samples},
    {"Top-down metrics add up to the whole", check_top_down_metrics, Requirement::cycles},
});

}  // namespace

CheckResult SelfCheck::run(const CheckContext& context) const {
  try {
    return experiment(context);
  } catch (const Error& error) {
    std::string_view rest = error.what();
    const std::string cause(take_until(rest, '\n'));
    return {is_withheld(requirement, context.sources) ? Verdict::skipped : Verdict::failed, cause,
            formatted("{}{}{}", rest, rest.empty() ? "" : "\n", error.fix())};
  }
}

std::span<const SelfCheck> self_checks() { return kChecks; }

}  // namespace reperf
