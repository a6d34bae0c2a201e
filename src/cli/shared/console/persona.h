#pragma once

#include <string_view>

namespace reperf {

/// All that depends on the name under which the program was started. Tools and scripts that start
/// it as `perf` match perf's words and exit statuses, where a person is better served by ours.
struct Persona {
  /// As in "[ perf record: Woken up 1 times to write data ]".
  std::string_view name;
  /// The line that `version` prints, and what follows the list of --build-options.
  std::string_view version;
  std::string_view after_build_options;
  /// Stands before the advice when `stat` is given only CPUs that are offline.
  std::string_view offline_cpus_sentence;
  /// `evlist -v` shows the field config even if it is 0.
  bool always_shows_config;
  /// `trace -s` adds columns of percentiles.
  bool adds_call_percentiles;
  /// Unless standard error is a terminal, `report` prints its advice as comments below the table.
  bool prints_advice_as_comments;
  /// A recording that was cut short gives status 1, though all that it holds was read.
  bool fails_on_cut_recording;
};

const Persona& persona();

}  // namespace reperf
