#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/spans/sinks/span_table.h"
#include "output/tables/table.h"

namespace reperf {

/// One row of a span table, and what its columns need besides.
struct SpanLine {
  const SpanOwner& owner;
  const SpanRow& row;
  /// Of all rows of its section.
  const Durations& sum;
};

/// A column, and how to read its cell from a line.
struct SpanColumn {
  TableColumn column;
  std::function<TableCell(const SpanLine&)> read;
};

/// Appends p50, p99 and p99.9.
void add_percentile_columns(std::vector<SpanColumn>& columns);

bool has_meanings(const SpanSection& section);
/// What the row's name stands for; no value if that is not known.
SpanColumn meaning_column(std::string name, std::string heading = {});

/// A row for each row of the sections.
Table tabulate_spans(std::span<const SpanSection> sections, const std::vector<SpanColumn>& columns);

}  // namespace reperf
