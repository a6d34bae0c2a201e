#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/tracepoints/tracepoint_format.h"

namespace reperf {

/// HEADER_TRACING_DATA: the texts from tracefs that say how to read a recording's tracepoints.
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

/// Decodes as far as the bytes make sense, so damage costs only the formats behind it.
TracingData decode_tracing_data(Bytes bytes);

struct EventAttr;

/// The parsed formats of a recording's tracepoints.
class TracepointCatalog {
 public:
  explicit TracepointCatalog(Bytes tracing_data);

  [[nodiscard]] u32 long_size() const { return long_size_; }
  /// These give null for an id or an address that the recording does not describe.
  [[nodiscard]] const TracepointFormat* find(u64 id) const;
  [[nodiscard]] const std::string* constant_string(u64 address) const;
  /// Null too for an event that is no tracepoint, and with the second if its samples lack the data.
  [[nodiscard]] const TracepointFormat* of_event(const EventAttr& attr) const;
  [[nodiscard]] const TracepointFormat* of_samples(const EventAttr& attr) const;

 private:
  u32 long_size_;
  std::map<u64, TracepointFormat> formats_;
  std::map<u64, std::string> strings_;
};

}  // namespace reperf
