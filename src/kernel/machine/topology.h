#pragma once

#include <string>

#include "format/files/features/machine_layout.h"

namespace reperf {

/// "/sys", unless the variable SYSFS_PATH names another tree, as it does for perf.
std::string sysfs_root();

/// Which CPUs a machine has, and where they sit.
class Topology {
 public:
  explicit Topology(std::string sysfs = sysfs_root())
      : directory_(std::move(sysfs) + "/devices/system/cpu") {}

  [[nodiscard]] CpuList online() const;
  [[nodiscard]] CpuList present() const;
  /// What sysfs does not say is 0.
  [[nodiscard]] CpuPlace place_of(Cpu cpu) const;
  /// The same for each CPU up to the last that is present. What many share is read only once.
  [[nodiscard]] std::vector<CpuPlace> places() const;
  /// Of the online CPUs.
  [[nodiscard]] std::vector<CpuCache> caches() const;
  [[nodiscard]] CpuSharing sharing() const;

 private:
  [[nodiscard]] std::string directory_of(Cpu cpu) const;

  std::string directory_;
};

/// False if the CPU is offline or outside this process's cpuset.
bool move_thread_to(Cpu cpu);
bool confine_thread_to(const CpuList& cpus);

/// Moves the calling thread from CPU to CPU, and gives it back its affinity in the end.
class ScopedAffinity {
 public:
  ScopedAffinity();
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;
  ~ScopedAffinity();

  bool move_to(Cpu cpu);

 private:
  std::vector<unsigned long> original_;
  bool moved_ = false;
};

}  // namespace reperf
