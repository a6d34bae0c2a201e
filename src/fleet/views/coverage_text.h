#pragma once

#include "fleet/views/coverage.h"
#include "output/text/json.h"

namespace reperf {

/// "1h 5m", or "30s".
std::string length_text(Millis length);

/// "FROM to UNTIL", and the same in the local zone if that is not UTC.
std::string range_text(UtcSpan range);
/// "3 hosts, watched 83.3% of the time".
std::string hosts_text(const Coverage& coverage);
/// Each event's total, as in "12.5 CPU seconds, 300 page-faults", after dividing it.
std::string event_totals_text(const Profile& profile, double divisor = 1);
/// A few lines, however many gaps there are; none if there are none.
std::vector<std::string> gap_lines(const Coverage& coverage);
/// What stands before those.
constexpr std::string_view kGapsHeading = "Gaps (no data, which is not idleness):";

/// Whether its weights are CPU time.
bool is_cpu_time(const ProfileEvent& event);

/// Members for the range, the CPU seconds, and every host with all its gaps.
void write_coverage_json(JsonWriter& json, const Coverage& coverage, const Profile& profile);

}  // namespace reperf
