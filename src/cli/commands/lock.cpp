#include "cli/commands/commands.h"

namespace reperf {

Command lock_command() { return {}; }

}  // namespace reperf
