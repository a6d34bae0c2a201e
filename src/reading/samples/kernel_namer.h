#pragma once

#include "format/tracepoints/tracepoint_text.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

/// Names the addresses in a tracepoint's text, as of the sample that the reader is then at.
inline KernelNamer kernel_namer_for(SampleReader& reader) {
  return [&reader](TextBuffer& out, Address address, bool with_offset) {
    const Frame frame = reader.resolver().resolve(CpuMode::kernel, address);
    if (!frame.named()) return false;
    out.put(frame.name());
    if (with_offset) {
      out.put("+0x");
      out.hex(frame.symbol_offset);
    }
    return true;
  };
}

}  // namespace reperf
