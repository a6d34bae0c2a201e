#include "cli/syntax/early_options.h"

#include "base/strings/formatted.h"

namespace reperf {

Option EarlyOptions::option(std::string_view names, std::string_view value_name,
                            std::string_view help) const {
  return {names, value_name.empty() ? Takes::nothing : Takes::value, value_name, std::string(help),
          [given = given_, names](std::string_view value) {
            given->emplace_back(Spelling(names).name, value);
          }};
}

Subcommand EarlyOptions::subcommand(std::string_view name, std::string_view summary,
                                    std::function<Command()> make) const {
  const auto make_with_options = [parent = parent_, given = given_, name, make = std::move(make)] {
    Command command = make();
    for (const auto& [wanted, value] : *given) {
      const Option* found = find_option(command.options, wanted);
      if (found == nullptr)
        throw Error(formatted("{} {} has no option --{}", parent, name, wanted), "Leave it out.");
      found->apply(value);
    }
    return command;
  };
  return {name, summary, make_with_options, true, true};
}

}  // namespace reperf
