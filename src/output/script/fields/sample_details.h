#pragma once

// The text of the sample fields that need more than a number.

#include "base/strings/text_buffer.h"
#include "format/records/samples/branches.h"
#include "format/records/samples/register_names.h"

namespace reperf {

/// What PERF_SAMPLE_DATA_SRC says of a memory access, as "|OP LOAD|LVL L1 hit|...".
std::string describe_data_source(u64 source);

/// As " ABI:2    AX:0x1 ...". `names` comes from `register_names`.
void write_registers(TextBuffer& out, const Registers& registers, u64 mask,
                     const std::vector<std::string>& names);

/// As " 48 89 e5".
void write_spaced_hex(TextBuffer& out, Bytes bytes);

/// The letters for a record's mode and for the other bits of its header's `misc`, as "UM    ".
void write_misc(TextBuffer& out, const Record& record);

/// Lines with the bytes that a BPF program wrote, and with their text if they are one.
void write_bpf_output(TextBuffer& out, Bytes data);

/// The flags of a branch as "P/-/-/CYCLES/TYPE".
inline void write_branch_flags(TextBuffer& out, const BranchFlags& flags) {
  const char outcome = flags.mispredicted() ? 'M' : flags.predicted() ? 'P' : '-';
  const std::array marks{
      outcome, '/', flags.in_transaction() ? 'X' : '-', '/', flags.aborts() ? 'A' : '-', '/'};
  out.put({marks.data(), marks.size()});
  out.decimal(flags.cycles());
  out.put('/');
  if (flags.type() != PERF_BR_UNKNOWN) out.put(branch_type_name(flags.type()));
}

}  // namespace reperf
