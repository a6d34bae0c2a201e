#pragma once

#include "cli/syntax/options.h"
#include "history/guests/vm_choice.h"

namespace reperf {

/// --pid, for which words that are no numbers name VMs.
Option pids_or_vms_option(std::string_view names, std::string_view help, VmChoice& choice);
/// --vm.
Option vm_option(std::string_view help, VmChoice& choice);

}  // namespace reperf
