#include "cli/commands/fleet/fleet.h"

#include "cli/commands/commands.h"

namespace reperf {

Command fleet_command() {
  return {.usage = "report|diff|export|compact|schema --from DEST [OPTIONS]",
          .description = "Reads and tends the store to which 'reperf agent' writes.",
          .subcommands = {
              {"compact", "Merge each day's small files", fleet_compact_command},
              {"schema", "Print the SQL that defines the view of a store", fleet_schema_command}}};
}

}  // namespace reperf
