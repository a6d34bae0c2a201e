#pragma once

#include "capture/recording/recorder.h"
#include "cli/shared/debug_downloads.h"
#include "cli/shared/running/target_options.h"

namespace reperf {

struct RecordRequest {
  RecordOptions options;
  WaitOptions waits;
  size_t pages = 0;
  std::optional<std::string> page;
  std::optional<std::string> vmlinux;
  DebugDownloads downloads;
  bool raw_stacks = false;
  bool quiet = false;
  bool dry_run = false;
};

/// The options that only `record` has.
OptionTable record_options(RecordRequest& request, TargetOptions& targets);

/// A sentence for each option that another leaves with nothing to do. perf takes these too.
std::vector<std::string> notes_on_idle_options(const RecordOptions& options);

/// Throws if they do not go together.
void check_record_options(const RecordRequest& request);

}  // namespace reperf
