#include "kernel/events/breakpoints.h"

#include <linux/hw_breakpoint.h>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/event_settings.h"

namespace reperf {

Breakpoint parse_breakpoint(std::string_view whole) {
  std::string_view rest = whole.substr(whole.find(':') + 1);
  std::string_view length = take_until(rest, ':');
  const std::string_view address = take_until(length, '/');
  EventSpec event{.name = std::string(whole), .attr = {.type = PERF_TYPE_BREAKPOINT}};
  const std::string_view access =
      looks_like_modifiers(rest) ? rest.substr(0, 0) : take_until(rest, ':');
  const auto allows = [&](char letter) { return access.find(letter) != std::string_view::npos; };
  const std::string fix = "Write a breakpoint as mem:ADDRESS[/LENGTH][:r|w|rw|x].";
  if (!parse_number(address))
    throw SyntaxError(address, formatted("'{}' is not an address", printable(address)), fix);
  if (access.find_first_not_of("rwx") != std::string_view::npos ||
      (allows('x') && access.size() > 1)) {
    throw SyntaxError(access, formatted("'{}' is not a kind of access", printable(access)), fix);
  }
  if (!length.empty() && !is_one_of(length, "1 2 3 4 5 6 7 8"))
    throw SyntaxError(length, "a breakpoint covers 1 to 8 bytes", fix);
  event.attr.bp_type = access.empty() ? HW_BREAKPOINT_RW
                                      : (allows('r') ? HW_BREAKPOINT_R : 0) |
                                            (allows('w') ? HW_BREAKPOINT_W : 0) |
                                            (allows('x') ? HW_BREAKPOINT_X : 0);
  event.attr.config1 = parse_number(address).value_or(0);
#if defined(__x86_64__)
  const u64 instruction_length = sizeof(long);
#else
  const u64 instruction_length = HW_BREAKPOINT_LEN_4;
#endif
  event.attr.config2 =
      parse_number(length).value_or(allows('x') ? instruction_length : u64{HW_BREAKPOINT_LEN_4});
  return {event, rest};
}

}  // namespace reperf
