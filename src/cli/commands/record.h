#pragma once

#include <map>

#include "cli/commands/commands.h"
#include "kernel/events/tracefs.h"

namespace reperf {

/// Tracepoints for `record` to take besides those that the user names, and what to do with the
/// samples that each event had.
struct RecordPreset {
  std::function<std::string(const Tracefs&)> events;
  std::function<void(const std::map<std::string, u64>& samples)> review;
};

Command preset_record_command(const KvmContext& context, const RecordPreset& preset);

}  // namespace reperf
