#include "output/records/layout_text.h"

#include "base/strings/formatted.h"
#include "format/files/features/machine_layout.h"
#include "format/files/features/memory_nodes.h"

namespace reperf {
namespace {

using LayoutLines = std::vector<std::string>;

/// perf 7's HEADER_E_MACHINE and HEADER_CLN_SIZE.
constexpr Feature kElfMachineFeature{33};
constexpr Feature kCacheLineFeature{34};

LayoutLines describe_cpus(const CpuTopology& topology) {
  LayoutLines lines;
  for (const std::string& cpus : topology.sockets) lines.push_back("sibling sockets : " + cpus);
  for (const std::string& cpus : topology.dies) lines.push_back("sibling dies    : " + cpus);
  for (const std::string& cpus : topology.cores) lines.push_back("sibling threads : " + cpus);
  for (size_t cpu = 0; cpu < topology.places.size(); ++cpu) {
    const CpuPlace& place = topology.places[cpu];
    lines.push_back(formatted("CPU {}: Core ID {}, {}Socket ID {}", cpu, place.core,
                              topology.dies.empty() ? "" : formatted("Die ID {}, ", place.die),
                              place.socket));
  }
  return lines;
}

LayoutLines describe_numa_nodes(const std::vector<NumaNode>& nodes) {
  LayoutLines lines;
  for (const NumaNode& node : nodes) {
    // reperf's recorder leaves the sizes out.
    if (node.total_kib > 0)
      lines.push_back(formatted("node{} meminfo  : total = {} kB, free = {} kB", node.number,
                                node.total_kib, node.free_kib));
    lines.push_back(formatted("node{} cpu list : {}", node.number, node.cpus));
  }
  return lines;
}

LayoutLines describe_caches(const std::vector<CpuCache>& caches) {
  LayoutLines lines{"CPU cache info:"};
  for (const CpuCache& cache : caches)
    lines.push_back(formatted(" L{} {:<15} {:>8} [{}]", cache.level, cache.type, cache.size,
                              format_cpu_list(cache.cpus)));
  return lines;
}

LayoutLines describe_memory_nodes(const MemoryNodes& nodes) {
  constexpr size_t kBitsPerWord = 64;
  size_t words_left = size_t{1} << 16;
  LayoutLines lines{
      formatted("memory nodes (nr {}, block size {:#x}):", nodes.blocks.size(), nodes.block_size)};
  for (const auto& [node, words] : nodes.blocks) {
    if (words.size() > words_left) throw Malformed("it has impossibly many blocks");
    words_left -= words.size();
    // Blocks are listed as CPUs are.
    CpuList blocks;
    for (size_t bit = 0; bit < words.size() * kBitsPerWord; ++bit) {
      if ((words[bit / kBitsPerWord] >> bit % kBitsPerWord & 1) != 0)
        blocks.push_back(Cpu{static_cast<i32>(bit)});
    }
    u64 size = blocks.size() * nodes.block_size;
    size_t unit = 0;
    for (; size >= 2 * kKiB && unit < 3; ++unit) size /= kKiB;
    lines.push_back(
        formatted(" {:>3} [{}{}]: {}", node, size, "BKMG"[unit], format_cpu_list(blocks)));
  }
  return lines;
}

LayoutLines describe_section(Feature feature, ByteCursor in, u32 cpus) {
  if (feature == kElfMachineFeature)
    return {formatted("e_machine : {}", in.read<u32>()),
            formatted("  e_flags : {}", in.read<u32>())};
  if (feature == kCacheLineFeature) return {formatted("cacheline size: {}", in.read<u32>())};
  switch (feature) {
    case Feature::cpu_topology: return describe_cpus(decode_cpu_topology(in, cpus));
    case Feature::numa_topology: return describe_numa_nodes(decode_numa_nodes(in));
    case Feature::cache: return describe_caches(decode_cpu_caches(in));
    case Feature::memory_topology: return describe_memory_nodes(decode_memory_nodes(in));
    default: return {};
  }
}

}  // namespace

std::vector<std::string> describe_layout(Feature feature, const Recording& recording,
                                         bool in_full) {
  const bool is_short = feature == kElfMachineFeature || feature == kCacheLineFeature;
  const bool is_long = feature == Feature::cpu_topology || feature == Feature::numa_topology ||
                       feature == Feature::cache || feature == Feature::memory_topology;
  const std::string section =
      is_short || (is_long && in_full) ? recording.raw_features.read(feature) : "";
  if (section.empty()) return {};
  try {
    return describe_section(feature, ByteCursor(section, recording.header.order),
                            recording.features.cpus_available);
  } catch (const Error& error) {
    return {formatted("{} cannot be read: {}", feature_name(feature), error.what())};
  }
}

}  // namespace reperf
