#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/types.h"

namespace reperf {

struct CodeRange {
  ElfAddress start{};
  u64 size = 0;

  [[nodiscard]] ElfAddress end() const { return start + size; }
  [[nodiscard]] bool holds(ElfAddress address) const { return address - start < size; }
  auto operator<=>(const CodeRange&) const = default;
};

/// What the probes of `latency --function` mean. capture/ places them, and analysis/ pairs them.
///
/// Each hit has the fields `site` (an index into `sites`), `sp`, `back` (the return address) and
/// `to` (where an indirect jump leads, or 0). In Go, `g` is the goroutine and `top` the upper end
/// of its stack; elsewhere they are 0.
struct CallProbes {
  struct Function {
    std::string name;
    /// Its code jumps back to its entry, so a hit there need not be a new call.
    bool loops_to_entry = false;
    /// The return addresses that have a probe, in order.
    std::vector<ElfAddress> return_sites;
    /// The code in its own binary whose exits have probes.
    std::vector<CodeRange> code;
  };

  enum class Exit : u8 {
    none,
    /// A return instruction, or the place that it returns to.
    returns,
    /// A jump that may be a tail call to code without probes.
    jumps,
  };

  struct Site {
    u32 function = 0;
    Exit exit = Exit::none;
    /// Unset in another binary than the function's.
    std::optional<ElfAddress> address;
    /// How far the stack pointer lies above its value at the entry.
    u8 popped = 0;
  };

  /// The two tracepoints. An entry may be an exit too.
  std::string entries;
  std::string exits;
  std::vector<Function> functions;
  std::vector<Site> sites;
};

}  // namespace reperf
