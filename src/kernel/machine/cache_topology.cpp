#include "kernel/machine/cache_topology.h"

#include <set>

#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"
#include "kernel/machine/topology.h"

namespace reperf {

CpuSharing read_cpu_sharing() {
  CpuSharing sharing;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Cpu cpu : Topology().online()) {
    const std::string directory = formatted("{}/devices/system/cpu/cpu{}", sysfs_root(), raw(cpu));
    sharing.clusters.resize(raw(cpu) + 1, -1);
    sharing.clusters.back() =
        parse_integer<i32>(read_line(directory + "/topology/cluster_id")).value_or(-1);
    for (const std::string& index : list_directory(directory + "/cache")) {
      const auto text = [&](std::string_view file) {
        return read_line(formatted("{}/cache/{}/{}", directory, index, file));
      };
      const auto number = [&](std::string_view file) {
        return parse_integer<u32>(text(file)).value_or(0);
      };
      const std::string cpus = text("shared_cpu_list");
      if (cpus.empty() || !seen.emplace(index, cpus).second) continue;
      sharing.caches.push_back({number("level"), number("coherency_line_size"),
                                number("number_of_sets"), number("ways_of_associativity"),
                                text("type"), text("size"), parse_cpu_list(cpus)});
    }
  }
  return sharing;
}

}  // namespace reperf
