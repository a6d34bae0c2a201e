#pragma once

#include "analysis/keys/keys.h"
#include "analysis/profile/profile.h"

namespace reperf {

/// How a flame graph, or another tool's file, shows the sort keys.
struct Projection {
  /// Those of frames say what a frame is. Those of samples become frames at the root.
  SortKeys keys;
  /// The format has a place of its own for each frame's binary.
  bool shows_binaries = true;
  /// Frames with equal names become one, so that different builds can be compared.
  bool by_name = false;
};

/// Rewrites the frames of a profile with whole chains, and sorts its places.
void project(Profile& profile, const Projection& projection);

}  // namespace reperf
