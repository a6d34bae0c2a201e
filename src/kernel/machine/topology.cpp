#include "kernel/machine/topology.h"

#include <sched.h>
#include <unistd.h>

#include <climits>
#include <set>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

using CpuMask = std::vector<unsigned long>;
constexpr size_t kBitsPerWord = sizeof(unsigned long) * CHAR_BIT;
/// The most CPUs that Linux can be configured for.
constexpr size_t kMaskWords = 8192 / kBitsPerWord;

bool set_affinity(const CpuMask& mask) {
  return ::sched_setaffinity(0, mask.size() * sizeof mask[0],
                             reinterpret_cast<const cpu_set_t*>(mask.data())) == 0;
}

/// -1 if the CPU's folder does not say.
i32 read_topology_id(const std::string& cpu_folder, std::string_view file) {
  return parse_integer<i32>(read_line(formatted("{}/topology/{}", cpu_folder, file))).value_or(-1);
}

i32 read_node_id(const std::string& cpu_folder) {
  for (const std::string& entry : list_directory(cpu_folder)) {
    const auto node =
        entry.starts_with("node") ? parse_integer<i32>(entry.substr(4)) : std::nullopt;
    if (node) return *node;
  }
  return -1;
}

}  // namespace

std::string sysfs_root() {
  const std::string chosen = environment("SYSFS_PATH");
  return chosen.empty() ? "/sys" : chosen;
}

CpuList Topology::online() const {
  CpuList cpus = parse_cpu_list(read_line(directory_ + "/online"));
  if (!cpus.empty()) return cpus;
  // Without /sys, as in a bare chroot, the C library knows at least how many there are.
  return parse_cpu_list(formatted("0-{}", std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L) - 1));
}

CpuList Topology::present() const {
  const CpuList cpus = parse_cpu_list(read_line(directory_ + "/present"));
  return cpus.empty() ? online() : cpus;
}

std::string Topology::directory_of(Cpu cpu) const {
  return formatted("{}/cpu{}", directory_, raw(cpu));
}

CpuPlace Topology::place_of(Cpu cpu) const {
  const std::string folder = directory_of(cpu);
  const auto id = [&](std::string_view file) {
    return std::max(0, read_topology_id(folder, file));
  };
  return {id("physical_package_id"), id("die_id"), id("core_id"),
          std::max(0, read_node_id(folder))};
}

std::vector<CpuPlace> Topology::places() const {
  constexpr i32 kUnread = -1;
  std::vector<CpuPlace> all(raw(present().back()) + 1, {kUnread, kUnread, kUnread, kUnread});
  for (i32 cpu = 0; cpu < std::ssize(all); ++cpu) {
    const std::string folder = directory_of(Cpu{cpu});
    // Gives the id to this CPU, and to those that the file lists beside it.
    const auto share = [&](i32 CpuPlace::*part, i32 id, std::string_view file) {
      all[cpu].*part = std::max(0, id);
      if (id < 0) return;
      for (const Cpu other : parse_cpu_list(read_line(formatted("{}/{}", folder, file)))) {
        if (raw(other) < std::ssize(all)) all[raw(other)].*part = id;
      }
    };
    all[cpu].core = std::max(0, read_topology_id(folder, "core_id"));
    if (all[cpu].socket == kUnread)
      share(&CpuPlace::socket, read_topology_id(folder, "physical_package_id"),
            "topology/package_cpus_list");
    if (all[cpu].die == kUnread)
      share(&CpuPlace::die, read_topology_id(folder, "die_id"), "topology/die_cpus_list");
    if (all[cpu].node == kUnread) {
      const i32 node = read_node_id(folder);
      share(&CpuPlace::node, node, formatted("node{}/cpulist", node));
    }
  }
  return all;
}

std::vector<CpuCache> Topology::caches() const {
  std::vector<CpuCache> all;
  std::set<std::pair<std::string, Cpu>> known;
  for (const Cpu cpu : online()) {
    const std::string folder = directory_of(cpu) + "/cache";
    for (const std::string& index : list_directory(folder)) {
      if (!index.starts_with("index") || known.contains({index, cpu})) continue;
      const auto text = [&](std::string_view file) {
        return read_line(formatted("{}/{}/{}", folder, index, file));
      };
      const auto number = [&](std::string_view file) {
        return parse_integer<u32>(text(file)).value_or(0);
      };
      const CpuList cpus = parse_cpu_list(text("shared_cpu_list"));
      if (cpus.empty()) continue;
      for (const Cpu other : cpus) known.emplace(index, other);
      all.push_back({number("level"), number("coherency_line_size"), number("number_of_sets"),
                     number("ways_of_associativity"), text("type"), text("size"), cpus});
    }
  }
  return all;
}

CpuSharing Topology::sharing() const {
  CpuSharing shared{caches()};
  for (const Cpu cpu : online()) {
    shared.clusters.resize(raw(cpu) + 1, -1);
    shared.clusters.back() = read_topology_id(directory_of(cpu), "cluster_id");
  }
  return shared;
}

ScopedAffinity::ScopedAffinity() : original_(kMaskWords) {
  if (::sched_getaffinity(0, original_.size() * sizeof original_[0],
                          reinterpret_cast<cpu_set_t*>(original_.data())) != 0) {
    original_.clear();
  }
}

ScopedAffinity::~ScopedAffinity() {
  if (moved_) set_affinity(original_);
}

bool ScopedAffinity::move_to(Cpu cpu) {
  const bool moved = !original_.empty() && move_thread_to(cpu);
  moved_ = moved_ || moved;
  return moved;
}

bool move_thread_to(Cpu cpu) { return confine_thread_to({cpu}); }

bool confine_thread_to(const CpuList& cpus) {
  CpuMask mask;
  for (const Cpu cpu : cpus) {
    mask.resize(std::max(mask.size(), raw(cpu) / kBitsPerWord + 1));
    mask[raw(cpu) / kBitsPerWord] |= 1UL << (raw(cpu) % kBitsPerWord);
  }
  return set_affinity(mask);
}

}  // namespace reperf
