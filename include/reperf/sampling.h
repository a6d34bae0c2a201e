#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reperf/failure.h"
#include "reperf/scope.h"

namespace reperf {

// All texts are valid UTF-8 without control characters.

struct StackFrame {
  /// Demangled; empty if the address has no name.
  std::string_view function;
  std::string_view binary;
  std::uint64_t address = 0;
  /// It was inlined into the next frame's function.
  bool inlined = false;
};

/// What it points to lasts only for the call that it is given to.
struct StackSample {
  std::string_view event;
  std::string_view thread_name;
  /// -1 for what was not recorded.
  int process = -1;
  int thread = -1;
  int cpu = -1;
  std::uint64_t time_ns = 0;
  /// How many events it stands for; nanoseconds, for a clock.
  std::uint64_t period = 0;
  /// Innermost first, and never empty.
  std::span<const StackFrame> stack;
};

/// Gets one sample at a time, in time order. If it throws, it gets no more.
using SampleHandler = std::function<void(const StackSample&)>;

/// What is known once all samples have been handled.
struct SampleSummary {
  std::uint64_t lost = 0;
  /// Sentences for a user, such as why a binary has no names.
  std::vector<std::string> warnings;
};

/// Hands out the samples of any recording that `reperf report -i` takes, on the calling thread.
/// Throws Failure if it cannot be opened; if it is corrupt, after all that can be read.
SampleSummary read_recording(const std::string& path, const SampleHandler& handler);

struct SamplerSettings {
  /// As for `reperf record -e`.
  std::string events = "cpu-clock";
  /// Samples a second, for events that set no rate of their own. Tracepoints give every hit.
  std::uint64_t frequency = 1000;
  /// Callers are found as by `reperf record -g`, which needs no frame pointers. With this they are
  /// found as by `--call-graph dwarf`: always from a copy of the stack, and with inlined functions.
  bool unwind = false;
};

/// Samples from its construction until `stop`. The handler runs on a thread of the sampler's own,
/// within a second or so of each sample.
class StackSampler {
 public:
  /// Throws Failure if the events cannot be opened.
  explicit StackSampler(SampleHandler handler, const SamplerSettings& settings = {},
                        const Scope& scope = {});
  StackSampler(StackSampler&& other) noexcept;
  StackSampler& operator=(StackSampler&& other) noexcept;
  ~StackSampler();

  /// Returns once the last sample has been handled, and throws what the handler threw.
  SampleSummary stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
