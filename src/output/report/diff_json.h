#pragma once

#include "output/report/diff_text.h"
#include "output/tables/table.h"

namespace reperf {

/// One line with every measure. docs/output.md describes it.
std::string diff_json(std::span<const ComparisonSet> sets, const DiffStyle& style);

/// The same for files of counts, with a table for each file after the baseline.
std::string count_diff_json(std::span<const Table> tables, const DiffStyle& style);

}  // namespace reperf
