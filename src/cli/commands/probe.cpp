#include "cli/commands/commands.h"

namespace reperf {

Command probe_command() { return {}; }

}  // namespace reperf
