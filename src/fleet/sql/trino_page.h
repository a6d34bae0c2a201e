#pragma once

#include <string>
#include <string_view>

#include "fleet/sql/engine.h"

namespace reperf {

/// One answer of Trino's client protocol (a QueryResults), less its rows.
struct TrinoPage {
  /// Empty once the statement has ended.
  std::string next_uri;
  bool has_failed = false;
  /// As in TABLE_NOT_FOUND.
  std::string error_name;
  std::string error_message;
};

/// Passes on the rows while it parses. Throws if the text is no such answer.
TrinoPage read_trino_page(std::string_view json, const SqlRows& rows);

}  // namespace reperf
