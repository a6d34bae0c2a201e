#include "fleet/utc_time.h"

#include <array>
#include <ctime>

namespace reperf {

std::string utc_text(UtcTime time, const char* pattern) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace reperf
