#include "format/records/data_source.h"

#include <linux/perf_event.h>

#include <array>

#include "base/formatted.h"
#include "base/text.h"
#include "format/records/event_attr.h"

namespace reperf {
namespace {

/// The names of the bits that are set in `mask`. `names` has one for each bit from the lowest,
/// separated by commas; a dash stands for a bit without a name.
std::vector<std::string> names_of_set_bits(u64 mask, std::string_view names) {
  std::vector<std::string> set;
  for (; !names.empty(); mask >>= 1) {
    const std::string_view name = take_until(names, ',');
    if ((mask & 1) != 0 && name != "-") set.emplace_back(name);
  }
  return set;
}

std::string joined_by_or(const std::vector<std::string>& names) {
  return names.empty() ? "N/A" : join(names, " or ");
}

/// Levels and TLBs both have "not available", "hit" and "miss" as their lowest bits.
std::string with_outcome(const std::vector<std::string>& names, u64 mask) {
  return joined_by_or(names) + ((mask & 2) != 0 ? " hit" : "") + ((mask & 4) != 0 ? " miss" : "");
}

std::string describe_level(u64 source) {
  const u64 mask = bit_field(source, PERF_MEM_LVL_SHIFT, 14);
  const u64 number = bit_field(source, PERF_MEM_LVLNUM_SHIFT, 4);
  const u64 hops = bit_field(source, PERF_MEM_HOPS_SHIFT, 3);
  std::vector<std::string> levels = names_of_set_bits(
      hops != 0 ? 0 : mask,
      "N/A,-,-,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),Remote RAM (2 hops),Remote "
      "Cache (1 hop),Remote Cache (2 hops),I/O,Uncached");
  if (number != 0) {
    const auto special =
        names_of_set_bits(u64{1} << number >> 9, "CXL,I/O,Any cache,LFB/MAB,RAM,PMEM,N/A");
    levels.push_back(special.empty() ? formatted("L{}", number) : special[0]);
  }
  constexpr auto kDistances = std::to_array<std::string_view>(
      {"", "core, same node ", "node, same socket ", "socket, same board ", "board "});
  return formatted("{}{}{}", bit_field(source, PERF_MEM_REMOTE_SHIFT, 1) != 0 ? "Remote " : "",
                   hops < kDistances.size() ? kDistances[hops] : "", with_outcome(levels, mask));
}

}  // namespace

DataSource decode_data_source(u64 source) {
  const auto operations =
      names_of_set_bits(bit_field(source, PERF_MEM_OP_SHIFT, 5), "N/A,LOAD,STORE,PFETCH,EXEC");
  const u64 snoop =
      bit_field(source, PERF_MEM_SNOOP_SHIFT, 5) | bit_field(source, PERF_MEM_SNOOPX_SHIFT, 2) << 5;
  const u64 tlb = bit_field(source, PERF_MEM_TLB_SHIFT, 7);
  const u64 lock = bit_field(source, PERF_MEM_LOCK_SHIFT, 2);
  const auto blocked = names_of_set_bits(bit_field(source, PERF_MEM_BLK_SHIFT, 3), "-,Data,Addr");
  return {.operation = operations.empty() ? "No" : operations[0],
          .level = describe_level(source),
          .snoop = joined_by_or(names_of_set_bits(snoop, "-,None,Hit,Miss,HitM,Fwd,Peer")),
          .tlb = with_outcome(names_of_set_bits(tlb, "-,-,-,L1,L2,Walker,Fault"), tlb),
          .locked = (lock & PERF_MEM_LOCK_NA) != 0 ? "N/A"
                    : lock != 0                    ? "Yes"
                                                   : "No",
          .blocked = blocked.empty() ? "N/A" : join(blocked, " ")};
}

}  // namespace reperf
