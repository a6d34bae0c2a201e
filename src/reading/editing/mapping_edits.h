#pragma once

#include <map>

#include "reading/editing/record_edit.h"

namespace reperf {

/// Build ids by path.
using KnownBuildIds = std::map<std::string, BuildId, std::less<>>;

/// Reads the session, and drops the mappings of processes that no sample, frame or branch lies in.
std::unique_ptr<RecordEdit> drop_unused_mappings(Session& session);

/// Makes each mapping an MMAP2 with the build id that the copied session has for it, if any.
std::unique_ptr<RecordEdit> put_build_ids_in_mappings();

/// Replaces the ids that records give these paths.
std::unique_ptr<RecordEdit> replace_build_ids(KnownBuildIds known);

}  // namespace reperf
