#pragma once

#include "cli/syntax/options.h"
#include "format/files/recording.h"
#include "reading/samples/sample_filter.h"
#include "reading/session/sample_switch.h"

namespace reperf {

/// Takes names separated by commas, or file://PATH with one on each line.
Option names_option(std::string_view names, std::string_view help, NameSet& target);

/// The options that choose samples: by name, task, CPU and time.
class FilterOptions {
 public:
  OptionTable options();
  /// For commands that show one profile.
  Option critical_path_option();

  /// --switch-on and its kin, which are among `options` too.
  OptionTable switch_options();

  /// Throws if the options contradict each other.
  [[nodiscard]] const SwitchOptions& switches() const;
  /// Needs the recording, since --time may name shares of it.
  [[nodiscard]] SampleFilter filter(const Recording& recording) const;
  [[nodiscard]] const std::optional<std::string>& time_ranges() const { return times_; }

 private:
  SampleFilter filter_;
  SwitchOptions switches_;
  std::optional<std::string> times_;
};

}  // namespace reperf
