#pragma once

#include "analysis/report/table/histogram.h"
#include "output/report/report_text.h"

namespace reperf {

/// The report as one JSON object on one line.
void write_report_json(const Sink& sink, const Profile& profile,
                       const std::vector<Histogram>& histograms, const HistogramOptions& options,
                       const ReportStyle& style);

}  // namespace reperf
