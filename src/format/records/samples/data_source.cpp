#include "format/records/samples/data_source.h"

#include <array>
#include <bit>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kNotReported = "N/A";

u32 source_field(u64 source, unsigned first, unsigned width) {
  return static_cast<u32>(bit_field(source, first, width));
}

/// The names of the bits that are set in `mask`. `names` has one for each bit from the lowest,
/// separated by commas; a dash stands for a bit without a name.
std::string names_of_set_bits(u64 mask, std::string_view names, std::string_view between) {
  std::string text;
  for (; mask != 0 && !names.empty(); mask >>= 1) {
    const std::string_view name = take_until(names, ',');
    if ((mask & 1) != 0 && name != "-") text.append(text.empty() ? "" : between).append(name);
  }
  return text;
}

std::string alternatives(u64 mask, std::string_view names) {
  std::string text = names_of_set_bits(mask, names, " or ");
  return text.empty() ? std::string(kNotReported) : text;
}

}  // namespace

DataSource::DataSource(u64 source)
    : operation(source_field(source, PERF_MEM_OP_SHIFT, 5)),
      level(source_field(source, PERF_MEM_LVL_SHIFT, 14)),
      snoop(source_field(source, PERF_MEM_SNOOP_SHIFT, 5)),
      lock(source_field(source, PERF_MEM_LOCK_SHIFT, 2)),
      tlb(source_field(source, PERF_MEM_TLB_SHIFT, 7)),
      level_number(source_field(source, PERF_MEM_LVLNUM_SHIFT, 4)),
      remote(source_field(source, PERF_MEM_REMOTE_SHIFT, 1) != 0),
      further_snoop(source_field(source, PERF_MEM_SNOOPX_SHIFT, 2)),
      blocked(source_field(source, PERF_MEM_BLK_SHIFT, 3)),
      hops(source_field(source, PERF_MEM_HOPS_SHIFT, 3)) {}

std::string_view DataSource::operation_name() const {
  static constexpr auto kNames =
      std::to_array<std::string_view>({kNotReported, "LOAD", "STORE", "PFETCH", "EXEC"});
  return operation == 0 ? "No" : kNames[std::countr_zero(operation)];
}

std::string DataSource::level_name() const {
  static constexpr auto kLevels = std::to_array<std::string_view>(
      {"", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "Unknown level 7", "Uncached",
       "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", ""});
  static constexpr auto kDistances = std::to_array<std::string_view>(
      {"", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""});
  std::string name;
  if (kLevels[level_number].empty()) {
    name = names_of_set_bits(level,
                             "-,-,-,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),Remote RAM (2 "
                             "hops),Remote Cache (1 hop),Remote Cache (2 hops),I/O,Uncached",
                             " or ");
  } else {
    name.append(remote ? "Remote " : "").append(kDistances[hops]).append(kLevels[level_number]);
  }
  if (name.empty()) return std::string(kNotReported);
  if ((level & PERF_MEM_LVL_HIT) != 0) return name + " hit";
  return (level & PERF_MEM_LVL_MISS) != 0 ? name + " miss" : name;
}

std::string DataSource::snoop_name() const {
  return alternatives(snoop | further_snoop << 5, "N/A,None,Hit,Miss,HitM,Fwd,Peer");
}

std::string DataSource::tlb_name() const {
  return alternatives(tlb, "N/A,-,-,L1,L2,Walker,Fault") +
         ((tlb & PERF_MEM_TLB_HIT) != 0 ? " hit" : "") +
         ((tlb & PERF_MEM_TLB_MISS) != 0 ? " miss" : "");
}

std::string_view DataSource::lock_name() const {
  if ((lock & PERF_MEM_LOCK_NA) != 0) return kNotReported;
  return lock != 0 ? "Yes" : "No";
}

std::string_view DataSource::blocked_name() const {
  switch (blocked) {
    case PERF_MEM_BLK_DATA: return "Data";
    case PERF_MEM_BLK_ADDR: return "Addr";
    case PERF_MEM_BLK_DATA | PERF_MEM_BLK_ADDR: return "Data Addr";
    default: return kNotReported;
  }
}

std::string page_size_name(u64 bytes) {
  if (bytes == 0) return std::string(kNotReported);
  // As in perf, a size moves on to the next unit only beyond 1024.
  size_t unit = 0;
  for (; bytes > kKiB && unit < 3; ++unit) bytes /= kKiB;
  return std::to_string(bytes) + "BKMG"[unit];
}

std::string transaction_name(u64 transaction) {
  std::string name =
      names_of_set_bits(transaction, "EL,TX,SYNC,ASYNC,RETRY,CON,CAP-WRITE,CAP-READ", " ");
  const auto add = [&](std::string_view word) {
    name.append(name.empty() ? "" : " ").append(word);
  };
  if (transaction != 0 && (transaction & (PERF_TXN_SYNC | PERF_TXN_ASYNC)) == 0) add("NEITHER");
  if (const u64 code = transaction >> PERF_TXN_ABORT_SHIFT; code != 0)
    add(formatted(":{:x}", code));
  return name;
}

}  // namespace reperf
