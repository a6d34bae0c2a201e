#pragma once

#include <thread>
#include <utility>

#include "base/threads/background.h"

namespace reperf {

/// As the constructor of `std::jthread`, but a failure is an Error with its remedy.
template <class Work>
std::jthread start_thread(Work&& work) {
  try {
    return std::jthread(std::forward<Work>(work));
  } catch (const std::system_error& error) {
    throw cannot_start_thread(error);
  }
}

}  // namespace reperf
