#include "capture/guests/guest_kernel_maker.h"

#include <chrono>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "symbols/guests/kernel_search.h"

namespace reperf {
namespace {

/// The end of a recording may have to wait for one search.
constexpr std::chrono::seconds kLongestKernelSearch{60};

std::string read_kernels_of(Pid monitor) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestKernelSearch;
  const auto memory = open_monitor_memory(monitor);
  try {
    return pack_kernels(
        find_guest_kernels(*memory, [&] { return std::chrono::steady_clock::now() > deadline; }));
  } catch (const Error& error) {
    throw Error(formatted("its memory gave none, since {}", error.what()), error.fix());
  }
}

}  // namespace

GuestFileMaker guest_kernel_maker() {
  return {.kind = std::string(kKeptKernelsKind), .make = read_kernels_of};
}

}  // namespace reperf
