#pragma once

#include <string_view>

#include "analysis/keys/keys.h"

namespace reperf {

/// Parses the value of --sort for a store: sym, dso, time, host, `kRowLabels`, and any other name
/// as a user's label, which only the store can tell from a mistake. After a leading '+', the keys
/// add to `usual`. comm, state and vm are the key table's rows, so views know them.
SortKeys parse_store_keys(std::string_view text, SortKeys usual = {});

/// Its text is a date in UTC, and its number is in nanoseconds since 1970.
extern const Key kUtcTimeKey;
extern const Key kHostKey;

/// Whether a user's label may have this name.
bool is_label_name(std::string_view name);

}  // namespace reperf
