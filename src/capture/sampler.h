#pragma once

#include <memory>

#include "capture/sampling_plan.h"
#include "format/event_list.h"
#include "kernel/grid_opening.h"
#include "kernel/ring_set.h"
#include "kernel/running_kernel.h"

namespace reperf {

class DuplicateFilter;

struct SamplerOptions {
  OpenOptions opening;
  unsigned jobs = 1;
  /// The data pages of each ring, a power of two.
  size_t pages = 0;
};

/// Events that sample a target into rings. They start disabled. One thread at a time may use it.
class Sampler {
 public:
  /// `command` is the held process, if the target has one.
  Sampler(SamplingPlan plan, const Target& target, Pid command, const SamplerOptions& options);
  ~Sampler();

  /// As they were opened, after any fallbacks.
  [[nodiscard]] const EventSpecs& specs() const { return grid_.events(); }
  [[nodiscard]] const EventList& events() const { return events_; }
  [[nodiscard]] bool observes_kernel() const;
  RingSet& rings() { return rings_; }

  /// Switches on the reports of new tasks and mappings, and then returns records for those that
  /// exist. In that order nothing falls between the two.
  std::string start_tracking(const std::vector<KernelModule>& modules);

  /// Switches on the sampling events that no exec will.
  void start();
  /// Switches the sampling events of that name, or all for an empty one. False if there is none.
  bool set_enabled(bool enabled, std::string_view name);
  /// Switches off everything.
  void stop();

  /// Replaces `records` by those that are waiting.
  void drain(std::string& records);

  /// Appends a LOST_SAMPLES record for each descriptor that dropped any, and returns their sum.
  u64 describe_losses(ByteWriter& out) const;

 private:
  void adopt_late_threads();
  void list_events();
  [[nodiscard]] std::vector<Task> threads_to_describe() const;
  [[nodiscard]] bool is_tracker(const EventSpec& event) const {
    return has_tracker_ && &event == &specs().back();
  }

  const Target& target_;
  SamplerOptions options_;
  bool has_tracker_;
  std::vector<Pid> earlier_processes_;
  EventGrid grid_;
  RingSet rings_;
  std::vector<EventId> ids_;
  EventList events_;
  std::unique_ptr<DuplicateFilter> duplicates_;
};

}  // namespace reperf
