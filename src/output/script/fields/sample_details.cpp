#include "output/script/fields/sample_details.h"

#include "base/strings/formatted.h"
#include "format/records/samples/data_source.h"

namespace reperf {

std::string describe_data_source(u64 source) {
  const DataSource access(source);
  return formatted("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK  {}", access.operation_name(),
                   access.level_name(), access.snoop_name(), access.tlb_name(), access.lock_name(),
                   access.blocked_name());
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

void write_spaced_hex(TextBuffer& out, Bytes bytes) {
  for (const char byte : bytes) {
    out.put(' ');
    out.hex(static_cast<u8>(byte), 2, '0');
  }
}

void write_misc(TextBuffer& out, const Record& record) {
  constexpr std::string_view kModeLetters = " KUHGg  ";
  const size_t start = out.size();
  if (const char mode = kModeLetters[raw(record.mode())]; mode != ' ') out.put(mode);
  // One bit has a meaning for each type of record.
  if ((record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) {
    switch (record.type) {
      case RecordType::mmap:
      case RecordType::mmap2: out.put('M'); break;
      case RecordType::comm: out.put('E'); break;
      case RecordType::context_switch:
      case RecordType::switch_cpu_wide:
        out.put((record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? "Sp" : "S");
        break;
      default: break;
    }
  }
  out.pad_from(start, 6);
}

void write_bpf_output(TextBuffer& out, Bytes data) {
  constexpr size_t kLabelWidth = 17;
  constexpr size_t kPerLine = 8;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  out.put('\n');
  for (size_t offset = 0; offset < data.size(); offset += kPerLine) {
    const Bytes line = data.subspan(offset, std::min(kPerLine, data.size() - offset));
    out.right(offset == 0 ? "BPF output:" : "", kLabelWidth);
    out.put(' ');
    out.hex(offset, 4, '0');
    out.put(':');
    write_spaced_hex(out, line);
    out.repeat(' ', 2 + 3 * (kPerLine - line.size()));
    for (const char byte : line) out.put(is_plain(byte) ? byte : '.');
    out.repeat(' ', kPerLine - line.size());
    out.put('\n');
  }
  const std::string_view text = until_nul(data);
  const bool is_text =
      !text.empty() && text.size() < data.size() &&
      as_text(data).find_first_not_of('\0', text.size()) == std::string_view::npos &&
      std::ranges::all_of(text, [&](char c) { return is_plain(c) || c == '\n' || c == '\t'; });
  if (!is_text) return;
  out.right("BPF string:", kLabelWidth);
  out.put(formatted(" \"{}\"\n", printable(text)));
}

}  // namespace reperf
