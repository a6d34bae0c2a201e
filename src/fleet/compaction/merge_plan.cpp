#include "fleet/compaction/merge_plan.h"

#include <algorithm>

namespace reperf {

std::vector<std::string> plan_merge(std::vector<MergedFileSize> files, u64 most_rows) {
  const u64 small_rows = most_rows / 128;
  std::ranges::stable_sort(files, {}, &MergedFileSize::sample_rows);
  size_t chosen = 0;
  u64 rows = 0;
  u64 bytes = 0;
  for (size_t at = 0; at < files.size(); ++at) {
    const u64 own = files[at].sample_rows;
    bytes += files[at].bytes;
    if (own > most_rows - rows || bytes > kMostMergedBytes) break;
    // Two files of about one size are worth merging too.
    if (at > 0 && own <= std::max(small_rows, rows + rows / 2)) chosen = at + 1;
    rows += own;
  }
  std::vector<std::string> names;
  for (size_t at = 0; at < chosen; ++at) names.push_back(files[at].name);
  return names;
}

}  // namespace reperf
