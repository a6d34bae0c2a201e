#pragma once

#include "base/strings/text_buffer.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

struct AccessDumpStyle {
  std::string separator = " ";
  bool physical_addresses = false;
  bool page_sizes = false;
};

/// The text of `perf mem report -D`: a line of raw values for each sample, in time order.
void write_access_dump(const Sink& sink, Session& session, const SampleFilter& filter,
                       const AccessDumpStyle& style);

}  // namespace reperf
