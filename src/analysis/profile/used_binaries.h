#pragma once

#include <set>

#include "reading/session/session.h"

namespace reperf {

/// The binaries that any sample or any frame of its call chain lies in. This reads the session.
std::set<BinaryId> find_used_binaries(Session& session, bool with_chains);

}  // namespace reperf
