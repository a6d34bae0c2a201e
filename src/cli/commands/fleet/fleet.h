#pragma once

#include "cli/syntax/command.h"

namespace reperf {

// The subcommands of `fleet`. Each is in the file of its name.
Command fleet_compact_command();
Command fleet_diff_command();
Command fleet_export_command();
Command fleet_report_command();
Command fleet_schema_command();

}  // namespace reperf
