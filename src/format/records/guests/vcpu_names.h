#pragma once

#include <optional>
#include <string_view>

#include "format/records/guests/guest_identity.h"

namespace reperf {

/// The number in the name that a known monitor gives a vCPU's thread, as in "CPU 3/KVM".
std::optional<VcpuId> vcpu_in_thread_name(std::string_view name);

}  // namespace reperf
