#pragma once

#include "capture/run/target.h"
#include "reperf/scope.h"

namespace reperf {

Target target_of(const Scope& scope);

}  // namespace reperf
