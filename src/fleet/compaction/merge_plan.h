#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// What decides whether a merged file is merged again.
struct MergedFileSize {
  std::string name;
  u64 sample_rows = 0;
  u64 bytes = 0;
};

/// Far below the 5 GiB that S3 takes in one request.
constexpr u64 kMostMergedBytes = 1024 * kMiB;

/// The files to merge next; none if no merge is worth its cost. Unless it is small, a file takes
/// part only beside as many other rows, so that a row is rewritten only a few times.
std::vector<std::string> plan_merge(std::vector<MergedFileSize> files, u64 most_rows);

}  // namespace reperf
