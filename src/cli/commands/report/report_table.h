#pragma once

// The options that choose the rows and columns of `report`, and what follows from them.

#include "cli/commands/report/report.h"

namespace reperf {

OptionTable report_table_options(ReportRequest& request);

/// Fills in the keys. Throws if the recording does not suit them.
void settle_keys(ReportRequest& request, const Recording& recording);

/// Fills in what only the text and JSON have.
void settle_printed_table(ReportRequest& request, const Recording& recording, bool is_verbose);

/// Takes an unasked column of latency away again if at most 1% of the samples had other threads
/// running beside them, since it would only repeat the overhead.
void drop_pointless_latency(ReportRequest& request, const Profile& profile);

}  // namespace reperf
