#include "kernel/machine/topology.h"

#include <sched.h>
#include <unistd.h>

#include <climits>

#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"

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

CpuPlace Topology::place_of(Cpu cpu) const {
  const std::string directory = formatted("{}/cpu{}", directory_, raw(cpu));
  const auto number = [&](std::string_view file) {
    return std::max(
        0, parse_integer<i32>(read_line(formatted("{}/topology/{}", directory, file))).value_or(0));
  };
  CpuPlace place{number("physical_package_id"), number("die_id"), number("core_id")};
  for (const std::string& entry : list_directory(directory)) {
    if (entry.starts_with("node"))
      place.node = parse_integer<i32>(entry.substr(4)).value_or(place.node);
  }
  return place;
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
