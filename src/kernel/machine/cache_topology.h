#pragma once

#include "format/files/cpu_sharing.h"

namespace reperf {

/// The caches and clusters of this machine's CPUs, from sysfs.
CpuSharing read_cpu_sharing();

}  // namespace reperf
