#pragma once

#include <string>

#include "format/records/event_attr.h"

namespace reperf {

/// The fields that are not zero, as "NAME<relation>VALUE" separated by commas, with perf's names.
std::string describe_attr(const EventAttr& attr, std::string_view relation);

}  // namespace reperf
