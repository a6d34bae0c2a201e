#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "output/tables/span_text.h"

namespace reperf {

// Span tables for programs, as lists of columns. `unix_millis` is when a live interval ended.

/// One line.
std::string pair_json(const SpanTable& table, const SpanStyle& style,
                      std::optional<u64> unix_millis);

std::string pair_csv(const SpanTable& table, const SpanStyle& style, std::optional<u64> unix_millis,
                     bool headings);

/// Prometheus's text format. The metrics' names start with `prefix`.
std::string pair_metrics(const SpanTable& table, const SpanStyle& style, std::string_view prefix);

}  // namespace reperf
