#pragma once

// The header sections on a machine's CPUs, nodes and caches. Each decoder throws Malformed.

#include "base/strings/cpu_list.h"
#include "format/files/features/features.h"

namespace reperf {

struct Recording;

/// HEADER_CPU_TOPOLOGY, as it was written. Older writers leave out the dies, or the places too.
struct CpuTopology {
  /// A list of CPUs for each.
  std::vector<std::string> sockets;
  std::vector<std::string> dies;
  std::vector<std::string> cores;
  /// By CPU number, without nodes.
  std::vector<CpuPlace> places;
};
CpuTopology decode_cpu_topology(ByteCursor in, u32 cpus);
void encode_cpu_topology(ByteWriter& out, const std::vector<CpuPlace>& places);

/// An entry of HEADER_NUMA_TOPOLOGY.
struct NumaNode {
  u32 number = 0;
  u64 total_kib = 0;
  u64 free_kib = 0;
  std::string cpus;
};
std::vector<NumaNode> decode_numa_nodes(ByteCursor in);
void encode_numa_topology(ByteWriter& out, const std::vector<CpuPlace>& places);

/// These take those two sections into `Features::cpu_places`.
void decode_cpu_places(const ByteCursor& in, Features& features);
void decode_nodes_of_cpus(const ByteCursor& in, Features& features);

/// An entry of HEADER_CACHE: one instance of a cache.
struct CpuCache {
  u32 level = 0;
  u32 line_size = 0;
  u32 sets = 0;
  u32 ways = 0;
  /// As sysfs has them: "Unified" and "1024K".
  std::string type;
  std::string size;
  CpuList cpus;
};
std::vector<CpuCache> decode_cpu_caches(ByteCursor in);

/// What CPUs share besides their core, die and socket. Either part may be empty.
struct CpuSharing {
  std::vector<CpuCache> caches;
  /// By CPU number. -1 where the kernel knows of none. They have a section of our own.
  std::vector<i32> clusters;
};
void add_cpu_sharing(Features& features, const CpuSharing& sharing);
/// Throws Error for a damaged section.
CpuSharing recorded_cpu_sharing(const Recording& recording);

/// A number from the "caps" folder of the first PMU that has it; 0 if the recording does not say.
u32 recorded_capability(const Features& features, std::string_view name);

}  // namespace reperf
