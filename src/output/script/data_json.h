#pragma once

#include "base/strings/text_buffer.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

struct DataJsonOptions {
  SampleFilter filter;
  ChainOptions chains;
  /// Also the records of tasks and mappings.
  bool all_records = false;
  /// Times are nanoseconds since 1970.
  bool time_of_day = false;
};

/// The document of `perf data convert --to-json`. Returns the number of samples in it.
u64 write_data_json(const Sink& sink, Session& session, const DataJsonOptions& options);

}  // namespace reperf
