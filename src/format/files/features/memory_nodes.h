#pragma once

#include <map>
#include <optional>

#include "base/bytes.h"

namespace reperf {

/// Which NUMA node has each block of physical memory: the section HEADER_MEM_TOPOLOGY.
struct MemoryNodes {
  u64 block_size = 0;
  /// For each node, a bit for each block, 64 to a word.
  std::map<u64, std::vector<u64>> blocks;

  void add_block(u64 node, u64 block);
  [[nodiscard]] std::optional<u64> node_of(u64 physical_address) const;
};

/// Throws Malformed.
MemoryNodes decode_memory_nodes(ByteCursor in);
void encode_memory_nodes(ByteWriter& out, const MemoryNodes& nodes);

}  // namespace reperf
