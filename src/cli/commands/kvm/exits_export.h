#pragma once

#include "analysis/guests/exit_labels.h"
#include "cli/shared/export/profile_export.h"

namespace reperf {

// Exports of a recording of `kvm stat record`. The session has not been read yet.

void export_exits_page(const Sink& sink, Session& session, const SampleFilter& filter,
                       const Disclosure& disclosure);

/// Stacks of VM, exit and device. They go on with the host's functions if those were sampled.
/// Otherwise their weights are nanoseconds.
void export_exit_stacks(const Sink& sink, Session& session, const ProfileOptions& options,
                        ExportRequest request, const std::vector<GivenDevices>& devices);

}  // namespace reperf
