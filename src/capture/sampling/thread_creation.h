#pragma once

#include <chrono>
#include <span>

#include "kernel/machine/procfs.h"

namespace reperf {

/// Bounds the wait for threads that get no CPU or hang in the kernel.
constexpr std::chrono::milliseconds kLongestBirth{200};

/// A new thread copies its parent's events early in its birth, and shows in /proc only at the end.
/// This waits until none of `parents` can still be between the two for a birth that had begun
/// before the call, or until `deadline`.
void await_thread_creation(std::span<const Task> parents, unsigned jobs,
                           std::chrono::steady_clock::time_point deadline);

}  // namespace reperf
