#include "cli/commands/commands.h"

namespace reperf {

Command trace_command() { return {}; }

}  // namespace reperf
