#include "cli/commands/commands.h"

namespace reperf {

Command sched_command() { return {}; }

}  // namespace reperf
