#pragma once

#include <optional>

#include "base/error.h"
#include "format/event_spec.h"

namespace reperf {

/// Some events fire only in the kernel. With exclude_kernel they still open, and then count 0
/// whatever happens. For such an event this gives the cause and the fix.
std::optional<Error> why_event_cannot_fire(const EventSpec& event);

}  // namespace reperf
