#pragma once

#include "base/strings/word_table.h"
#include "cli/syntax/options.h"

namespace reperf {

/// An option whose value is one of a table's words. A "{}" in `help` becomes the list of those,
/// with the target's present value marked as the default. The table must outlive the option.
template <class Value, size_t Size, class Target>
Option choice_option(std::string_view names, std::string_view value_name, std::string help,
                     const WordTable<Value, Size>& table, Target& target) {
  if (const size_t gap = help.find("{}"); gap != std::string::npos)
    help.replace(gap, 2, list_alternatives(table.words, table.word_for(target)));
  return valued(names, value_name, help,
                [&table, &target](std::string_view word) { target = table.parse(word); });
}

}  // namespace reperf
