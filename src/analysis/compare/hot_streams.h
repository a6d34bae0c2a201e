#pragma once

#include <map>
#include <optional>

#include "analysis/profile/profile.h"

namespace reperf {

/// The path that led to a sample: the targets and sources of its last branches, latest first. They
/// are named by function and line, so they match between builds.
using StreamPath = std::vector<std::string>;

struct StreamFigures {
  /// Of the samples, in percent.
  double share = 0;
  /// What the path took on average; 0 if the hardware does not say.
  u64 cycles = 0;
};

struct HotStream {
  StreamPath path;
  /// In the older and the newer profile.
  std::array<std::optional<StreamFigures>, 2> sides;
};

/// The five most frequent paths of each of two profiles of branch histories, the older's first,
/// each with its figures in both.
std::vector<HotStream> compare_streams(const Profile& older, const Profile& newer);

}  // namespace reperf
