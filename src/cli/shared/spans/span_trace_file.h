#pragma once

#include "base/files/replacing_file.h"
#include "output/export/perfetto.h"

namespace reperf {

/// A Perfetto trace that is written while spans are timed. The file appears only at the end.
class SpanTraceFile {
 public:
  /// Throws if the path cannot be written.
  SpanTraceFile(const std::string& path, mode_t mode)
      : file_(path, mode), trace_([this](std::string_view bytes) { file_.write(bytes); }) {}

  PerfettoTrace& trace() { return trace_; }
  void publish(u64 lost_records) {
    trace_.finish(lost_records);
    file_.publish();
  }

 private:
  ReplacingFile file_;
  PerfettoTrace trace_;
};

}  // namespace reperf
