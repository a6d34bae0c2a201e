#include "cli/shared/input/unused_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"

namespace reperf {
namespace {

constexpr std::string_view kOptionsOfEveryView =
    "input force verbose quiet jobs stdio header header-only show-info no-itrace disable-order "
    "s390-guest-rule";

void note_options_if(const OptionNames& typed, std::string_view view,
                     const std::function<bool(std::string_view)>& is_unused) {
  std::vector<std::string> unused;
  for (const std::string_view name : typed) {
    if (is_unused(name)) unused.push_back(formatted("{}{}", name.size() == 1 ? "-" : "--", name));
  }
  if (!unused.empty())
    print_note(formatted("Ignoring {}: no use in {}.", join(unused, ", "), view));
}

}  // namespace

void note_unused(const OptionNames& typed, std::string_view names, std::string_view view) {
  note_options_if(typed, view, [&](std::string_view name) { return is_one_of(name, names); });
}

void note_unused_but(const OptionNames& typed, std::string_view names, std::string_view view) {
  note_options_if(typed, view, [&](std::string_view name) {
    return !is_one_of(name, names) && !is_one_of(name, kOptionsOfEveryView);
  });
}

void note_unused_by_dump(const OptionNames& typed, std::string_view names) {
  note_unused_but(typed, names, "a dump of all records");
}

void note_unused_by_json(const OptionNames& typed) {
  note_unused(typed, "field-separator column-widths stdio-color", "JSON");
}

}  // namespace reperf
