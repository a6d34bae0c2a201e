#include "cli/commands/fleet/fleet.h"

#include "cli/commands/commands.h"

namespace reperf {

Command fleet_command() {
  return {.usage = "report|diff|export|compact|schema --from DEST [OPTIONS]",
          .description = "Reads and tends the store to which 'reperf agent' writes.",
          .subcommands = {
              {"report", "Show where the hosts' time went", fleet_report_command},
              {"diff", "Compare two releases, periods or other selections", fleet_diff_command},
              {"export", "Write a web page, a flame graph, or another tool's input",
               fleet_export_command},
              {"compact", "Merge each day's small files", fleet_compact_command},
              {"schema", "Print the SQL that defines the view of a store", fleet_schema_command}}};
}

}  // namespace reperf
