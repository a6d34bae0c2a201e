#pragma once

#include <string>

#include "format/records/events/event_attr.h"

namespace reperf {

/// The fields that are not zero, as "NAME<relation>VALUE" separated by commas, with perf's names.
/// With `always_config`, that field is there even if it is zero, as in later perfs than 6.1.
std::string describe_attr(const EventAttr& attr, std::string_view relation,
                          bool always_config = false);

}  // namespace reperf
