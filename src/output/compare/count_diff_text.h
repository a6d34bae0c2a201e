#pragma once

#include "analysis/compare/count_comparison.h"
#include "output/report/diff_text.h"
#include "output/tables/table.h"

namespace reperf {

/// What `diff` prints for two files of counts.
Table count_diff_table(const std::vector<ComparedCount>& counts, const DiffStyle& style);

std::string count_diff_text(const Table& table, const DiffStyle& style);

}  // namespace reperf
