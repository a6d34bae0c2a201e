#pragma once

#include "reading/session/session.h"

namespace reperf {

/// The VM and vCPU that a record is of; without a monitor if it is the host's. This takes a lock.
GuestOrigin origin_of(const Session& session, const Stamp& stamp, CpuMode mode,
                      const TaskView& task);

}  // namespace reperf
