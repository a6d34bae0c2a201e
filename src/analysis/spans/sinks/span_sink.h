#pragma once

#include <span>

#include "analysis/spans/span.h"

namespace reperf {

/// Takes finished spans from the engine, in batches, on one thread at a time.
class SpanSink {
 public:
  virtual ~SpanSink() = default;
  virtual void add(std::span<const Span> spans) = 0;
};

}  // namespace reperf
