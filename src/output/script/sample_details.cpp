#include "output/script/sample_details.h"

#include <array>

#include "base/formatted.h"
#include "format/records/data_source.h"

namespace reperf {

std::string describe_data_source(u64 source) {
  const DataSource access = decode_data_source(source);
  return formatted("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK  {}", access.operation, access.level,
                   access.snoop, access.tlb, access.locked, access.blocked);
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
    return bit_field(word, bit_field_shift(first, width, order), width);
  };
  out.put(field(0, 1) != 0 ? 'M' : field(1, 1) != 0 ? 'P' : '-');
  out.put(field(2, 1) != 0 ? "/X" : "/-");
  out.put(field(3, 1) != 0 ? "/A/" : "/-/");
  out.decimal(field(4, 16));
  out.put('/');
  out.put(kTypes[field(20, 4)]);
}

}  // namespace reperf
