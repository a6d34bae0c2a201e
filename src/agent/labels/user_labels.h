#pragma once

#include "fleet/interval_profile.h"

namespace reperf {

/// Adds the KEY=VALUE of a --label. Throws if some destination could not take it.
void add_user_label(UserLabels& labels, std::string_view text);

/// The same check for a host's name.
std::string checked_label_value(std::string_view value);

}  // namespace reperf
