#include "output/script/sample_details.h"

#include <array>

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

u64 bits(u64 word, unsigned first, unsigned width) {
  return (word >> first) & ((u64{1} << width) - 1);
}

/// The comma-separated names of the bits that are set, lowest first. A dash marks a bit without
/// one.
std::vector<std::string> set_names(u64 mask, std::string_view names) {
  std::vector<std::string> set;
  for (; !names.empty(); mask >>= 1) {
    const std::string_view name = take_until(names, ',');
    if ((mask & 1) != 0 && name != "-") set.emplace_back(name);
  }
  return set;
}

std::string either(const std::vector<std::string>& names) {
  return names.empty() ? "N/A" : join(names, " or ");
}

/// Levels and TLBs both have "not available", "hit" and "miss" as their lowest bits.
std::string with_outcome(const std::vector<std::string>& names, u64 mask) {
  return either(names) + ((mask & 2) != 0 ? " hit" : "") + ((mask & 4) != 0 ? " miss" : "");
}

std::string describe_level(u64 source) {
  const u64 mask = bits(source, PERF_MEM_LVL_SHIFT, 14);
  const u64 number = bits(source, PERF_MEM_LVLNUM_SHIFT, 4);
  const u64 hops = bits(source, PERF_MEM_HOPS_SHIFT, 3);
  std::vector<std::string> levels =
      set_names(hops != 0 ? 0 : mask,
                "N/A,-,-,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),Remote RAM (2 hops),Remote "
                "Cache (1 hop),Remote Cache (2 hops),I/O,Uncached");
  if (number != 0) {
    const auto special = set_names(u64{1} << number >> 9, "CXL,I/O,Any cache,LFB/MAB,RAM,PMEM,N/A");
    levels.push_back(special.empty() ? formatted("L{}", number) : special[0]);
  }
  const auto distance = set_names(u64{1} << hops >> 1,
                                  "core; same node ,node; same socket ,socket; same board ,board ");
  std::string text =
      formatted("{}{}{}", bits(source, PERF_MEM_REMOTE_SHIFT, 1) != 0 ? "Remote " : "",
                join(distance, ""), with_outcome(levels, mask));
  std::replace(text.begin(), text.end(), ';', ',');
  return text;
}

void add_numbered(std::vector<std::string>& names, std::string_view prefix, int first, int last) {
  for (int number = first; number <= last; ++number)
    names.push_back(formatted("{}{}", prefix, number));
}

void add_listed(std::vector<std::string>& names, std::string_view list) {
  for (const std::string_view name : split(list, " ")) names.emplace_back(name);
}

}  // namespace

std::string describe_data_source(u64 source) {
  const auto operations =
      set_names(bits(source, PERF_MEM_OP_SHIFT, 5), "N/A,LOAD,STORE,PFETCH,EXEC");
  const u64 snoop = bits(source, PERF_MEM_SNOOP_SHIFT, 5) | bits(source, PERF_MEM_SNOOPX_SHIFT, 2)
                                                                << 5;
  const u64 tlb = bits(source, PERF_MEM_TLB_SHIFT, 7);
  const u64 lock = bits(source, PERF_MEM_LOCK_SHIFT, 2);
  const auto blocked = set_names(bits(source, PERF_MEM_BLK_SHIFT, 3), "-,Data,Addr");
  return formatted("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK  {}",
                   operations.empty() ? "No" : operations[0], describe_level(source),
                   either(set_names(snoop, "-,None,Hit,Miss,HitM,Fwd,Peer")),
                   with_outcome(set_names(tlb, "-,-,-,L1,L2,Walker,Fault"), tlb),
                   (lock & 1) != 0 ? "N/A"
                   : lock != 0     ? "Yes"
                                   : "No",
                   blocked.empty() ? "N/A" : join(blocked, " "));
}

std::vector<std::string> register_names(std::string_view arch) {
  std::vector<std::string> names;
  if (arch.starts_with("x86") || (arch.starts_with('i') && arch.ends_with("86"))) {
    add_listed(names, "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS");
    add_numbered(names, "R", 8, 15);
    names.resize(32, "unknown");
    for (int half = 0; half < 32; ++half) names.push_back(formatted("XMM{}", half / 2));
  } else if (is_one_of(arch, "aarch64 arm64")) {
    add_numbered(names, "x", 0, 29);
    add_listed(names, "lr sp pc");
  } else if (arch.starts_with("arm")) {
    add_numbered(names, "r", 0, 10);
    add_listed(names, "fp ip sp lr pc");
  } else if (arch.starts_with("s390")) {
    add_numbered(names, "R", 0, 15);
    add_numbered(names, "FP", 0, 15);
    add_listed(names, "MASK PC");
  } else if (arch.starts_with("ppc")) {
    add_numbered(names, "r", 0, 31);
    add_listed(names, "nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra");
  }
  names.resize(64, "unknown");
  return names;
}

void write_registers(TextBuffer& out, const Registers& registers, u64 mask,
                     const std::vector<std::string>& names) {
  if (registers.values.empty()) return;
  out.put(" ABI:");
  out.decimal(registers.abi);
  out.put(' ');
  for (size_t index = 0; mask != 0 && index < registers.values.size(); mask &= mask - 1, ++index) {
    out.right(names[std::countr_zero(mask)], 5);
    out.put(":0x");
    out.hex(registers.values[index]);
    out.put(' ');
  }
}

void write_branch_flags(TextBuffer& out, u64 word, ByteOrder order) {
  static constexpr auto kTypes = std::to_array<std::string_view>(
      {"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL",
       "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX", ""});
  const auto field = [&](unsigned first, unsigned width) {
    return bits(word, bit_field_shift(first, width, order), width);
  };
  out.put(field(0, 1) != 0 ? 'M' : field(1, 1) != 0 ? 'P' : '-');
  out.put(field(2, 1) != 0 ? "/X" : "/-");
  out.put(field(3, 1) != 0 ? "/A/" : "/-/");
  out.decimal(field(4, 16));
  out.put('/');
  out.put(kTypes[field(20, 4)]);
}

}  // namespace reperf
