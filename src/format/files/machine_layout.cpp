#include "format/files/machine_layout.h"

#include "base/cpu_list.h"

namespace reperf {
namespace {

constexpr u32 kMostLayoutEntries = 1 << 20;
constexpr u32 kMostNumaNodes = 1024;

u32 read_entry_count(ByteCursor& in) {
  const auto count = in.read<u32>();
  if (count > kMostLayoutEntries) throw Malformed("a list is impossibly long");
  return count;
}

std::string read_layout_text(ByteCursor& in) {
  return std::string(until_nul(in.take(in.read<u32>())));
}

std::vector<std::string> read_sibling_lists(ByteCursor& in) {
  std::vector<std::string> lists;
  for (u32 left = read_entry_count(in); left > 0; --left) lists.push_back(read_layout_text(in));
  return lists;
}

}  // namespace

CpuTopology decode_cpu_topology(ByteCursor in, u32 cpus) {
  if (cpus > kMaxCpus) throw Malformed("there are impossibly many CPUs");
  CpuTopology topology;
  topology.sockets = read_sibling_lists(in);
  topology.cores = read_sibling_lists(in);
  if (in.remaining() < size_t{cpus} * 2 * sizeof(u32) || in.remaining() == 0) return topology;
  topology.places.resize(cpus);
  for (CpuTopology::Place& place : topology.places) {
    place.core = in.read<i32>();
    place.socket = in.read<i32>();
  }
  if (in.remaining() < (size_t{cpus} + 1) * sizeof(u32)) return topology;
  topology.dies = read_sibling_lists(in);
  for (CpuTopology::Place& place : topology.places) place.die = in.read<i32>();
  return topology;
}

std::vector<NumaNode> decode_numa_nodes(ByteCursor in) {
  std::vector<NumaNode> nodes;
  for (u32 left = std::min(in.read<u32>(), kMostNumaNodes); left > 0; --left) {
    NumaNode& node = nodes.emplace_back();
    node.number = in.read<u32>();
    node.total_kib = in.read<u64>();
    node.free_kib = in.read<u64>();
    node.cpus = read_layout_text(in);
  }
  return nodes;
}

}  // namespace reperf
