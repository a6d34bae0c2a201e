#include "analysis/profile/losses.h"

#include <vector>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "reading/session/tallies/record_counts.h"

namespace reperf {

Losses Losses::in(const RecordCounts& counts) { return {counts.lost(), counts.throttles()}; }

std::string Losses::describe() const {
  std::vector<std::string> parts;
  if (samples > 0)
    parts.push_back(formatted("lost {} (record with a larger -m)", counted(samples, "sample")));
  if (throttles > 0)
    parts.push_back(
        formatted("was throttled {} (record with a lower -F)", counted(throttles, "time")));
  return parts.empty() ? "" : formatted("The recording {}.", join(parts, " and "));
}

}  // namespace reperf
