#pragma once

// What profile servers and their clients call an agent's events and labels.

#include "fleet/interval_profile.h"
#include "output/export/pprof.h"

namespace reperf {

/// The type of a profile of CPU time.
constexpr std::string_view kCpuProfileType = "cpu";

/// The events with distinct names of letters, digits and '_': "cpu", "wall" or "page_faults".
/// Servers join such names with ':', and Pyroscope refuses a '-'.
std::vector<ProfileEvent> events_for_servers(std::vector<ProfileEvent> events);

/// For each label set, the labels that apply.
std::vector<NamedLabels> row_labels(const Profile& profile);
/// `host`, and the user's.
NamedLabels host_labels(const IntervalProfile& interval);
/// The same, with `service_name` as "reperf" unless the user has given it.
NamedLabels host_and_service_labels(const IntervalProfile& interval);

/// Gives labels the names of OpenTelemetry's semantic conventions, where those have one. A
/// container is known by its name or else its id, and a pod by NAMESPACE/NAME or else its UID.
void use_conventional_names(NamedLabels& labels);

}  // namespace reperf
