#pragma once

#include <memory>

#include "cli/syntax/command.h"
#include "kernel/events/memory_events.h"

namespace reperf {

/// What to record of memory accesses.
struct AccessRequest {
  AccessChoice choice;
  /// PERF_SAMPLE_* bits besides the address, the data source and the weight.
  u64 fields = 0;
};

/// Makes `record` the recorder of `mem` or `c2c`.
struct AccessRecorder {
  /// The command's words, for messages, and the text of its help.
  std::string_view name;
  std::string_view description;
  /// Its options may change this until it runs.
  std::shared_ptr<AccessRequest> request;
  /// Options of its own. They take their names and letters away from those of `record`, which
  /// keeps them all after a "--".
  OptionTable options;
  /// The names of three options whose letters differ between perf's commands.
  std::string_view latency_option = "ldlat";
  std::string_view user_option = "U,all-user";
  std::string_view kernel_option = "K,all-kernel";
};

Command access_record_command(const AccessRecorder& recorder);

}  // namespace reperf
