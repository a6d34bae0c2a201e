#include "base/local_time.h"

#include <array>

#include "base/strings/formatted.h"

namespace reperf {

std::string local_time_text(std::time_t time, const char* pattern) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (::localtime_r(&time, &parts) == nullptr) return "?";
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

std::string time_of_day_text(u64 unix_millis) {
  return formatted("{}.{:03}",
                   local_time_text(static_cast<std::time_t>(unix_millis / 1000), "%H:%M:%S"),
                   unix_millis % 1000);
}

}  // namespace reperf
