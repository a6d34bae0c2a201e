#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "base/types.h"
#include "kernel/events/tracefs.h"

namespace reperf {

enum class ProbeKind : u8 { entry, on_return, usdt };

/// An event such as uprobe:BINARY:FUNCTION.
struct ProbeName {
  ProbeKind kind;
  std::string_view binary;
  /// FUNCTION, or PROVIDER:NAME. It may be a pattern.
  std::string_view point;
};

struct ProbeEvent {
  /// The point as it was written, or one of those that a pattern matched.
  std::string point;
  /// "system:name".
  std::string tracepoint;
};

/// Makes tracepoints for probes. That takes symbols, which this layer does not see.
class ProbeSource {
 public:
  virtual ~ProbeSource() = default;
  /// The tracepoints last as long as the source. Throws if nothing matches.
  virtual std::vector<ProbeEvent> define(const ProbeName& name, const Tracefs& tracefs) = 0;
};

}  // namespace reperf
