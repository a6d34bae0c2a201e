#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

enum class EventKind : u8 {
  hardware,
  software,
  tool,
  cache,
  pmu,
  vendor,
  raw,
  breakpoint,
  tracepoint
};

struct ListedEvent {
  EventKind kind;
  std::string name;
  std::string alias;
  std::string pmu;
  /// The terms that a PMU's name stands for.
  std::string encoding;
  std::string description;
  double scale = 1;
  std::string unit;
  /// Only where long descriptions were asked for.
  std::string long_description;
  bool deprecated = false;
};

}  // namespace reperf
