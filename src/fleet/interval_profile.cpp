#include "fleet/interval_profile.h"

#include "base/strings/formatted.h"
#include "fleet/utc_time.h"

namespace reperf {

std::string interval_name(UtcTime start, IntervalId id) {
  return formatted("{}-{:016x}", utc_text(start, "%Y%m%dT%H%M%SZ"), static_cast<u64>(raw(id)));
}

}  // namespace reperf
