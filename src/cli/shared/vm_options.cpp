#include "cli/shared/vm_options.h"

#include <algorithm>

#include "base/strings/text.h"

namespace reperf {

Option pids_or_vms_option(std::string_view names, std::string_view help, VmChoice& choice) {
  return valued(names, "PIDS", help, [&choice](std::string_view list) {
    // Lists of ids may come from pgrep, with white space; and "12x" is a slip, not a name.
    const auto starts_as_number = [](std::string_view word) {
      return word.find_first_of("0123456789+-") == 0;
    };
    if (!std::ranges::all_of(split(list, ", \t\r\n"), starts_as_number))
      return choice.add(list, VmChoice::Numbers::pids);
    for (const i32 id : parse_ids(list)) choice.add(std::to_string(id), VmChoice::Numbers::pids);
  });
}

Option vm_option(std::string_view help, VmChoice& choice) {
  return valued("vm", "VMS", help, [&choice](std::string_view list) {
    choice.add(list, VmChoice::Numbers::names_first);
  });
}

}  // namespace reperf
