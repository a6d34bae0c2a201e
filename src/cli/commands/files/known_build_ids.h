#pragma once

#include "reading/editing/mapping_edits.h"

namespace reperf {

/// Adds pairs of a build id and a path, separated by commas. file://PATH stands for a file with one
/// on each line, as `buildid-list` prints them.
void parse_known_build_ids(std::string_view list, KnownBuildIds& known);

}  // namespace reperf
