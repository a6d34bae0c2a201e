#pragma once

#include <string_view>

#include "base/error.h"

namespace reperf {

inline void discard(std::string_view /*text*/) {}

template <class Action>
void tolerating_refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    discard(error.what());
  }
}

}  // namespace reperf
