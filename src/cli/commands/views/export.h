#pragma once

#include "analysis/guests/exit_labels.h"
#include "cli/shared/export/profile_export.h"
#include "cli/shared/input/input_options.h"

namespace reperf {

/// Does the work of `export`, also for `record --html` and `script report gecko`. Returns the exit
/// status.
int run_export(InputOptions& input, const ExportRequest& request,
               const std::vector<GivenDevices>& devices = {});

}  // namespace reperf
