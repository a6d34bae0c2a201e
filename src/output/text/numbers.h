#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

template <class Number>
double in_millis(Number nanos) {
  return static_cast<double>(nanos) / kNanosPerMilli;
}

/// Pids or tids, with commas between.
template <class Id>
std::string ids_text(const std::vector<Id>& ids) {
  std::string text;
  for (const Id id : ids) text.append(text.empty() ? "" : ",").append(std::to_string(raw(id)));
  return text;
}

}  // namespace reperf
