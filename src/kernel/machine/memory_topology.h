#pragma once

#include "format/files/features/memory_nodes.h"

namespace reperf {

/// It has no blocks unless the kernel was built for memory hotplug.
MemoryNodes read_memory_nodes();

}  // namespace reperf
