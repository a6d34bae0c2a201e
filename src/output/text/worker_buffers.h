#pragma once

#include <vector>

#include "base/strings/text_buffer.h"

namespace reperf {

/// Aligned so that no two workers write to one cache line.
struct alignas(64) WorkerBuffer : TextBuffer {};
using WorkerBuffers = std::vector<WorkerBuffer>;

}  // namespace reperf
