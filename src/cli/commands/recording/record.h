#pragma once

#include <map>

#include "capture/recording/recorder.h"
#include "cli/commands/commands.h"
#include "kernel/events/tracefs.h"

namespace reperf {

/// Makes `record` the recorder of an analysis, such as `sched record`.
struct RecordPreset {
  /// Tracepoints to take besides those that the user names, as for -e.
  std::function<std::string(const Tracefs&)> events;
  /// Called at the end, with the number of samples of each event.
  std::function<void(const std::map<std::string, u64>& samples)> review;
  /// The command's words, for messages, and the text of its help. Empty for those of `record`.
  std::string_view name = "record";
  std::string_view description;
  /// Options of its own. They come first in the help.
  OptionTable options;
  /// A command only times the run, and the whole machine is recorded, unless tasks or CPUs are
  /// named.
  bool watches_machine = false;
  /// Events to sample in place of the usual one, as for -e, and besides any that the user names.
  /// It may be empty if there are some.
  std::function<std::string(const PmuCatalog&, bool user_named_some)> sampled_events;
  /// Last changes, such as filters, call chains and the size of the rings, once the events and the
  /// target are settled.
  std::function<void(RecordOptions&)> adjust;
};

Command preset_record_command(const KvmContext& context, const RecordPreset& preset);

}  // namespace reperf
