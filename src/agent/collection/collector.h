#pragma once

#include "capture/sampling/sampler.h"
#include "fleet/interval_profile.h"

namespace reperf {

struct CollectorOptions {
  CaptureOptions capture;
  Milliseconds interval{};
  std::string host;
  UserLabels labels;
};

struct VmCounterInterval;

/// Where a Collector's results go. They are called on its thread.
struct CollectorSinks {
  std::function<void()> started;
  /// The last one is partial.
  std::function<void(const IntervalProfile&)> interval;
  /// Slices are the parts that an interval is put together from. While they are wanted, there is
  /// one each second.
  std::function<bool()> wants_slices = [] { return false; };
  std::function<void(const IntervalProfile&)> slice = [](const IntervalProfile&) {};
  std::function<void(const VmCounterInterval&)> vm_counters = [](const VmCounterInterval&) {};
};

/// What an agent samples, given what the user chose.
SamplingOptions agent_sampling(SamplingOptions chosen);

/// Samples a target until it ends or a signal comes, and makes a profile of each interval.
///
///     task rings --> TaskFeed --+--> LiveLoop --> Session --> Profiler --> make_outgoing --> sinks
///     sample rings -------------+
///
/// All but the sinks is an Observation, which is replaced whenever a ReopeningWatch says so. The
/// new events go on just before the old ones go off, and the interval runs on.
class Collector {
 public:
  /// Opens the events, and holds the command. The sources and the environment must outlive it.
  Collector(CollectorOptions options, const EventSources& sources, RunEnvironment& environment);
  ~Collector();

  RunOutcome run(const CollectorSinks& sinks);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
