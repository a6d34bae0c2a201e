#pragma once

#include <memory>

#include "capture/counting/counting.h"
#include "capture/sampling/machine_features.h"
#include "format/files/writers/output_file.h"
#include "format/files/writers/recording_writer.h"
#include "format/records/stat_records.h"

namespace reperf {

/// Keeps the snapshots of one run in a perf.data file or a pipe, for `stat report`.
class CountWriter {
 public:
  CountWriter(const std::string& path, StatConfig config, const EventSources& sources,
              Provenance provenance)
      : output_(path), config_(config), sources_(sources), provenance_(std::move(provenance)) {}

  void write(const CountSnapshot& snapshot);
  void finish();

 private:
  void start(const CountSnapshot& snapshot, ByteWriter& out);

  OutputFile output_;
  StatConfig config_;
  const EventSources& sources_;
  Provenance provenance_;
  EventList events_;
  Features features_;
  std::unique_ptr<RecordingWriter> writer_;
  std::map<Tid, u32> thread_indexes_;
};

}  // namespace reperf
