#pragma once

#include "cli/syntax/options.h"
#include "format/files/recording.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

/// The options that choose samples: by name, task, CPU and time.
class FilterOptions {
 public:
  OptionTable options();
  /// For commands that show one profile.
  Option critical_path_option();

  /// Needs the recording, since --time may name shares of it.
  [[nodiscard]] SampleFilter filter(const Recording& recording) const;
  [[nodiscard]] const std::optional<std::string>& time_ranges() const { return times_; }

 private:
  SampleFilter filter_;
  std::optional<std::string> times_;
};

}  // namespace reperf
