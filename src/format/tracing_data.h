#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace reperf {

/// The texts from tracefs that say how to read a recording's tracepoints.
struct TracingData {
  ByteOrder order = ByteOrder::native;
  u8 long_size = sizeof(long);
  u32 page_size = 0;
  std::string header_page;
  std::string header_event;
  /// The format files, by system.
  std::map<std::string, std::vector<std::string>> formats;
  /// Addresses of constant strings, and the strings.
  std::string printk_formats;

  bool operator==(const TracingData&) const = default;
};

std::string encode_tracing_data(const TracingData& data);

}  // namespace reperf
