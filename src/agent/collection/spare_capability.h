#pragma once

namespace reperf {

/// The service is given CAP_SYS_ADMIN only for kernels that refuse CAP_PERFMON. On all others, this
/// drops it for good. It leaves root as it is. Call it before any thread starts.
void give_up_spare_admin_capability();

}  // namespace reperf
