#include "format/files/features/memory_nodes.h"

namespace reperf {
namespace {

constexpr u64 kMemoryTopologyVersion = 1;
constexpr u64 kBlocksPerWord = 64;
constexpr u64 kMostMemoryNodes = 1024;

}  // namespace

void MemoryNodes::add_block(u64 node, u64 block) {
  std::vector<u64>& words = blocks[node];
  words.resize(std::max<size_t>(words.size(), block / kBlocksPerWord + 1));
  words[block / kBlocksPerWord] |= u64{1} << block % kBlocksPerWord;
}

std::optional<u64> MemoryNodes::node_of(u64 physical_address) const {
  if (block_size == 0) return std::nullopt;
  const u64 block = physical_address / block_size;
  const u64 word = block / kBlocksPerWord;
  for (const auto& [node, words] : blocks) {
    if (word < words.size() && (words[word] >> block % kBlocksPerWord & 1) != 0) return node;
  }
  return std::nullopt;
}

MemoryNodes decode_memory_nodes(ByteCursor in) {
  MemoryNodes nodes;
  if (in.read<u64>() != kMemoryTopologyVersion) return nodes;
  nodes.block_size = in.read<u64>();
  for (u64 left = std::min(in.read<u64>(), kMostMemoryNodes); left > 0; --left) {
    std::vector<u64>& words = nodes.blocks[in.read<u64>()];
    // The number of bits is given twice.
    in.read<u64>();
    for (auto bits = in.read<u64>(); bits > 0; bits -= std::min(bits, kBlocksPerWord))
      words.push_back(in.read<u64>());
  }
  return nodes;
}

void encode_memory_nodes(ByteWriter& out, const MemoryNodes& nodes) {
  for (const u64 number : {kMemoryTopologyVersion, nodes.block_size, u64{nodes.blocks.size()}})
    out.write(number);
  for (const auto& [node, words] : nodes.blocks) {
    const u64 bits = words.size() * kBlocksPerWord;
    for (const u64 number : {node, bits, bits}) out.write(number);
    for (const u64 word : words) out.write(word);
  }
}

}  // namespace reperf
