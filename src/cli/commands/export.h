#pragma once

#include "cli/shared/input_options.h"

namespace reperf {

enum class ExportFormat : u8 { html, folded, pprof, firefox };

struct ExportRequest {
  /// Without one, the output's extension decides.
  std::optional<ExportFormat> format;
  std::optional<std::string> output;
  std::optional<std::string> event;
  bool counts_periods = false;
};

/// Does the work of `export`, also for `record --html` and `script report gecko`. Returns the exit
/// status.
int run_export(InputOptions& input, const ExportRequest& request);

}  // namespace reperf
