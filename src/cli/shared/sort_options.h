#pragma once

#include "analysis/report/histogram.h"

namespace reperf {

/// The value of --sort: keys or their starts, separated by commas. After a leading +, they are
/// added to the default keys.
std::vector<SortKey> parse_sort_keys(std::string_view list);

}  // namespace reperf
