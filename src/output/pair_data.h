#pragma once

#include <string>
#include "output/pair_text.h"

namespace reperf {

// Pair tables for programs. `unix_millis` is when a live interval ended.

/// One line.
std::string pair_json(const PairTable& table, const PairStyle& style,
                      std::optional<u64> unix_millis);

std::string pair_csv_header(const PairStyle& style, bool live);
std::string pair_csv(const PairTable& table, const PairStyle& style,
                     std::optional<u64> unix_millis);

/// Prometheus's text format. The metrics' names start with `prefix`.
std::string pair_metrics(const PairTable& table, const PairStyle& style, std::string_view prefix);

}  // namespace reperf
