#pragma once

#include "analysis/spans/sinks/span_sums.h"
#include "analysis/spans/span_owners.h"
#include "analysis/spans/span_rules.h"

namespace reperf {

/// Which sums become rows, and in which sections.
struct SpanLayout {
  SpanGrouping grouping = SpanGrouping::none;
  std::optional<SpanTag> tag;
  bool hides_flagged = false;
};

/// Labels the sums and adds them to the table, which is then still to be arranged.
void add_sums(SpanTable& table, std::vector<SpanSums::Sum> sums, const SpanRules& rules,
              const SpanOwners& owners, const SpanLayout& layout);

}  // namespace reperf
