#include "kernel/metrics/machine_literals.h"

#include <unistd.h>

#include <chrono>
#include <set>
#include <thread>

#include "base/files/file.h"
#include "kernel/events/pmu.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// How many packages, dies or cores the CPUs are in, for a `depth` of 1, 2 or 3.
double count_parts(const CpuList& cpus, int depth) {
  const Topology topology;
  std::set<std::array<i32, 3>> parts;
  for (const Cpu cpu : cpus) {
    const CpuPlace place = topology.place_of(cpu);
    parts.insert({place.socket, depth > 1 ? place.die : 0, depth > 2 ? place.core : 0});
  }
  return static_cast<double>(parts.size());
}

/// Whether every thread of each core that is counted is counted.
bool covers_whole_cores(const MetricTarget& target) {
  if (!target.cpu_wide || !target.cpus) return target.cpu_wide;
  CpuList others = Topology().online();
  const double cores = count_parts(others, 3);
  std::erase_if(others, [&](Cpu cpu) { return contains(*target.cpus, cpu); });
  return count_parts(*target.cpus, 3) + count_parts(others, 3) == cores;
}

/// No interface of the kernel tells it, and CPUID does only on some processors.
std::optional<double> measure_tsc_frequency() {
#if defined(__x86_64__)
  using Seconds = std::chrono::duration<double>;
  // The tightest of a few tries, since the thread may be preempted between the two clocks.
  const auto read_both = [] {
    std::pair<std::chrono::steady_clock::time_point, u64> best;
    u64 least = ~u64{0};
    for (int attempt = 0; attempt < 8; ++attempt) {
      const u64 before = __builtin_ia32_rdtsc();
      const auto now = std::chrono::steady_clock::now();
      const u64 spread = __builtin_ia32_rdtsc() - before;
      if (spread < least) std::tie(least, best) = std::pair(spread, std::pair(now, before));
    }
    return best;
  };
  const auto [start, first] = read_both();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const auto [end, last] = read_both();
  return static_cast<double>(last - first) / Seconds(end - start).count();
#else
  return std::nullopt;
#endif
}

std::optional<double> slots_per_cycle(const PmuCatalog& pmus) {
  for (const Pmu& pmu : pmus.all()) {
    if (const u64 slots = pmu.capability("slots"); slots != 0) return static_cast<double>(slots);
  }
  return std::nullopt;
}

}  // namespace

bool is_smt_on() {
  const std::string active = read_line(sysfs_root() + "/devices/system/cpu/smt/active");
  if (!active.empty()) return active == "1";
  const CpuList cpus = Topology().online();
  return count_parts(cpus, 3) < static_cast<double>(cpus.size());
}

std::optional<double> MachineLiterals::value_of(std::string_view name) {
  auto entry = known_.find(name);
  if (entry == known_.end()) entry = known_.emplace(name, look_up(name)).first;
  return entry->second;
}

std::optional<double> MachineLiterals::look_up(std::string_view name) const {
  if (name == "smt_on") return is_smt_on();
  if (name == "core_wide") return covers_whole_cores(target_);
  if (name == "target_cpu") return target_.cpu_wide;
  if (name == "has_pmem")
    return ::access((sysfs_root() + "/firmware/acpi/tables/NFIT").c_str(), F_OK) == 0;
  if (name == "slots") return slots_per_cycle(pmus_);
  if (name == "system_tsc_freq") return measure_tsc_frequency();
  if (name == "num_cpus") return Topology().present().size();
  if (name == "num_cpus_online") return Topology().online().size();
  if (name == "num_packages") return count_parts(Topology().online(), 1);
  if (name == "num_dies") return count_parts(Topology().online(), 2);
  if (name == "num_cores") return count_parts(Topology().online(), 3);
  return std::nullopt;
}

}  // namespace reperf
