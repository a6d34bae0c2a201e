#pragma once

#include "agent/labels/owner_table.h"
#include "analysis/profile/profile_builder.h"

namespace reperf {

/// How an agent sums its samples. The table must outlive the options.
ProfileOptions agent_profile_options(const OwnerTable& owners);

/// Makes a profile with those options into what may leave the machine. Its frames become mere
/// names, which are alike on every host, and its labels the texts of `kRowLabels`.
void make_outgoing(Profile& profile, const OwnerTable& owners);

}  // namespace reperf
