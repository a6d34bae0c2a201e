#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/files/file.h"
#include "format/records/guests/vm_counters.h"

namespace reperf {

/// One of KVM's statistics, and the counter that it adds to.
struct KvmStatistic {
  VmCounter counter;
  /// Its name in a statistics descriptor and in debugfs. A NUL follows it.
  std::string_view name;
};

/// The statistics that make up our counters, among those that `exists` finds. Each architecture
/// has its own names.
std::vector<KvmStatistic> choose_statistics(const std::function<bool(std::string_view)>& exists);

/// A vCPU's statistics in KVM's binary format, which KVM_GET_STATS_FD gives.
class VcpuStatistics {
 public:
  /// Reads the layout. Nothing if the file does not have that format.
  static std::optional<VcpuStatistics> open(UniqueFd file);

  [[nodiscard]] int fd() const { return file_.get(); }

  /// Takes one system call, and does not disturb the vCPU.
  VmCounts read();

 private:
  struct Field {
    VmCounter counter;
    size_t index;
  };

  UniqueFd file_;
  FileOffset data_offset_{};
  std::vector<Field> fields_;
  std::vector<u64> data_;
};

}  // namespace reperf
