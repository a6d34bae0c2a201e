#include "format/records/clocks.h"

#include <array>
#include <ctime>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

struct Clock {
  i32 id;
  std::string_view name;
  std::string_view alias;
};

constexpr auto kClocks = std::to_array<Clock>({
    {CLOCK_MONOTONIC, "monotonic", "mono"},
    {CLOCK_MONOTONIC_RAW, "monotonic_raw", "raw"},
    {CLOCK_REALTIME, "realtime", "real"},
    {CLOCK_BOOTTIME, "boottime", "boot"},
    {CLOCK_TAI, "tai", "tai"},
});

}  // namespace

std::string_view clock_name(i32 clock) {
  for (const Clock& known : kClocks) {
    if (known.id == clock) return known.name;
  }
  return "unknown";
}

i32 parse_clock(std::string_view text) {
  if (const auto id = parse_integer<i32>(text)) return *id;
  std::string name = lower_case(text);
  if (name.starts_with("clock_")) name.erase(0, name.find('_') + 1);
  std::vector<std::string> names;
  for (const Clock& known : kClocks) {
    if (name == known.name || name == known.alias) return known.id;
    names.emplace_back(known.name);
  }
  throw Error(formatted("unknown clock '{}'", printable(text)),
              formatted("{}The clocks are {}.", suggest(name, names), join(names, ", ")));
}

}  // namespace reperf
