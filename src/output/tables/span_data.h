#pragma once

#include <string>
#include "output/tables/span_text.h"

namespace reperf {

// Pair tables for programs. `unix_millis` is when a live interval ended.

/// One line.
std::string pair_json(const SpanTable& table, const SpanStyle& style,
                      std::optional<u64> unix_millis);

std::string pair_csv_header(const SpanStyle& style, bool live);
std::string pair_csv(const SpanTable& table, const SpanStyle& style,
                     std::optional<u64> unix_millis);

/// Prometheus's text format. The metrics' names start with `prefix`.
std::string pair_metrics(const SpanTable& table, const SpanStyle& style, std::string_view prefix);

}  // namespace reperf
