#include "kernel/machine/memory_topology.h"

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

std::optional<u32> number_of_entry(std::string_view entry, std::string_view prefix) {
  return entry.starts_with(prefix) ? parse_integer<u32>(entry.substr(prefix.size())) : std::nullopt;
}

}  // namespace

MemoryNodes read_memory_nodes() {
  const std::string system = sysfs_root() + "/devices/system";
  MemoryNodes nodes;
  nodes.block_size =
      parse_integer<u64>(read_line(system + "/memory/block_size_bytes"), 16).value_or(0);
  for (const std::string& directory : list_directory(system + "/node")) {
    const auto node = number_of_entry(directory, "node");
    if (!node || nodes.block_size == 0) continue;
    for (const std::string& entry : list_directory(formatted("{}/node/{}", system, directory))) {
      if (const auto block = number_of_entry(entry, "memory")) nodes.add_block(*node, *block);
    }
  }
  return nodes;
}

}  // namespace reperf
