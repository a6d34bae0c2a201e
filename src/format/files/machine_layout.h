#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace reperf {

// The sections on topology, as they were written. `Features` keeps only each CPU's place. Each
// decoder throws Malformed.

/// HEADER_CPU_TOPOLOGY. Older writers leave out the dies, or the places too.
struct CpuTopology {
  struct Place {
    i32 core = 0;
    i32 socket = 0;
    i32 die = 0;
  };

  /// A list of CPUs for each.
  std::vector<std::string> sockets;
  std::vector<std::string> dies;
  std::vector<std::string> cores;
  /// By CPU number.
  std::vector<Place> places;
};
CpuTopology decode_cpu_topology(ByteCursor in, u32 cpus);

/// An entry of HEADER_NUMA_TOPOLOGY.
struct NumaNode {
  u32 number = 0;
  u64 total_kib = 0;
  u64 free_kib = 0;
  std::string cpus;
};
std::vector<NumaNode> decode_numa_nodes(ByteCursor in);

}  // namespace reperf
