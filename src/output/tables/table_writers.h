#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "output/tables/table.h"
#include "output/text/json.h"

namespace reperf {

struct TableTextStyle {
  /// Stands between cells in place of the padding. Inside a cell it becomes a dot, as in perf.
  std::optional<std::string> separator;
  bool headings = true;
};

/// Aligned text in the manner of `perf report`: the headings and a line of dots behind "#", then
/// the rows. Columns at the end that have no heading are remarks, and appear only in the rows.
std::string table_text(const Table& table, const TableTextStyle& style = {});

/// CSV, quoted as in RFC 4180, with lines that end in "\n". Text that a spreadsheet would run as a
/// formula gets an apostrophe in front.
std::string table_csv(const Table& table, bool headings = true);

/// An array with an object for each row. A cell without a value is null.
void write_table_json(JsonWriter& json, const Table& table);
/// The array that such a row has for a distribution.
void write_bins_json(JsonWriter& json, std::span<const Durations::Bin> bins);

/// Prometheus's text format. Columns of text, flags and ids are labels. Each other column is a
/// metric called PREFIX_NAME: a counter for counts and nanoseconds, a histogram for distributions,
/// and otherwise a gauge. Cells without a value are left out.
std::string table_metrics(const Table& table, std::string_view prefix);

}  // namespace reperf
