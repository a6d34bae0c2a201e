#pragma once

#include "output/terminal/pane.h"

namespace reperf {

/// These fill a pane with text that fits the width.
void list_table_keys(Pane& pane, size_t width);
void list_code_keys(Pane& pane, size_t width);
void list_notes(Pane& pane, const std::vector<std::string>& notes, size_t width);
/// Those of the sort keys' `names` that the last word of `typed` may stand for.
void list_sort_keys(Pane& pane, std::vector<std::string_view> names, std::string_view typed,
                    size_t width);

/// `typed`, with as much more of its last word as those keys have in common.
std::string complete_sort_key(std::vector<std::string_view> names, std::string_view typed);

}  // namespace reperf
