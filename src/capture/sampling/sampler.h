#pragma once

#include <memory>
#include "capture/guests/guest_file_maker.h"
#include "capture/sampling/machine_features.h"
#include "capture/sampling/sampling_plan.h"
#include "capture/unwinding/copy_plan.h"
#include "capture/waits/wait_plan.h"
#include "format/files/recording.h"
#include "format/records/events/event_list.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

class DuplicateFilter;
class KernelTicks;
class RealtimePriority;
class ThreadCounts;
class TwinEvents;
class WaitWatcher;

struct SamplerOptions {
  OpenOptions opening;
  unsigned jobs = 1;
  /// Powers of two: the data pages of each ring, or 0 to suit the events; and those of an AUX area.
  size_t pages = 0;
  size_t aux_pages = 128;
  /// Each record wakes the reader.
  bool unbuffered = false;
  /// The reader does nothing but drain, so rings may fill further before they wake it.
  bool has_prompt_reader = false;
  /// Gets a note if the rings had to be smaller than `pages`.
  Notify notify;
  /// Whether twin events pause while their copies would cost the target much.
  bool rations_copies = true;
  /// Set by `plan_waits`.
  std::optional<WaitPlan> waits;
};

/// What to sample, and how.
struct CaptureOptions {
  EventSpecs events;
  Target target;
  SamplingOptions sampling;
  SamplerOptions sampler;
  Provenance provenance;
  std::vector<GuestFileMaker> guest_file_makers;
};

/// Events that sample a target into rings. They start disabled. One thread at a time may use it,
/// apart from the rings and `remove_duplicates`, which may each be left to another.
class Sampler {
 public:
  /// `command` is the held process, if the target has one.
  Sampler(SamplingPlan plan, const Target& target, Pid command, const SamplerOptions& options);
  ~Sampler();

  /// The events as their records lie in the rings. If `unwinds` is true, a ChainUnwinder rewrites
  /// those records for the events of `describe`.
  [[nodiscard]] const EventList& events() const { return events_; }
  [[nodiscard]] bool unwinds() const {
    return carries_copies() || twins_ != nullptr || waits_ != nullptr;
  }
  /// Whether the samples themselves hold copies to unwind, and so fill the rings quickly.
  [[nodiscard]] bool carries_copies() const;
  /// The events once the copies are unwound, before waits are converted.
  [[nodiscard]] EventList unwound_events() const;
  /// These are null if there are none.
  [[nodiscard]] TwinEvents* twins() const { return twins_.get(); }
  [[nodiscard]] WaitWatcher* waits() const { return waits_.get(); }
  /// For `Batch::drained_after`, before a round is drained.
  [[nodiscard]] Timestamp round_time() const;
  /// Why some automatic call graph makes do with frame pointers; empty if none does.
  [[nodiscard]] const std::string& call_graph_note() const { return copies_.note; }
  /// The events, and the features that are known before any fires, as a recording without a source.
  [[nodiscard]] Recording describe(const EventSources& sources, const Provenance& provenance) const;
  [[nodiscard]] size_t ring_size() const { return options_.pages * page_size(); }

  RingSet& rings() { return rings_; }
  /// As `rings().add_to`, but overwritten rings signal only their end.
  void add_rings_to(std::vector<pollfd>& watched) const;
  /// The rings that carry only tasks and mappings; empty if the plan has no tracker.
  RingSet& task_rings() { return task_rings_; }

  /// Switches on the reports of new tasks and mappings, and then returns records for those that
  /// exist. In that order nothing falls between the two.
  std::string start_tracking();
  /// Records of the present time, with the names and mappings of the tasks that are alive.
  [[nodiscard]] std::string describe_living_tasks() const;
  /// Switches on the sampling events that no exec will.
  void start();
  /// Switches the sampling events of that name, or all for an empty one. False if there is none.
  /// The tracker is never switched off.
  bool set_enabled(bool enabled, std::string_view name);
  /// Switches off everything.
  void stop();

  /// Appends the records that are waiting in all rings.
  void drain(std::string& records);
  /// For records that were taken from the rings directly.
  void remove_duplicates(std::string& records);

  /// The threads' counts that the kernel does not report, if they are wanted; for after the last
  /// drain.
  [[nodiscard]] std::string read_thread_counts() const;
  /// By event, the records that its rings dropped; for after the last drain. `dropped_elsewhere`
  /// says whether rings that were split off may have dropped any.
  [[nodiscard]] std::vector<u64> read_losses(bool dropped_elsewhere = false) const;
  /// All the time that a clock has counted so far. 0 for any other event, and for a clock whose
  /// samples are not meant to cover all that time.
  [[nodiscard]] u64 read_clock(EventIndex event) const;

 private:
  [[nodiscard]] size_t choose_pages() const;
  [[nodiscard]] size_t wakeups_per_ring() const;
  void watch_kernel_ticks();
  void watch_waits();
  void open_events();
  void open_twins();
  void adopt_late_threads();
  void map_rings();
  void list_events();
  void enable_tracking();
  [[nodiscard]] const EventSpecs& specs() const { return grid_.events(); }
  [[nodiscard]] size_t sampling_events() const {
    return specs().size() - (tracker_ != Tracker::none ? 1 : 0);
  }
  [[nodiscard]] std::optional<WaitEvents> wait_events() const {
    return options_.waits ? std::optional(options_.waits->events_among(sampling_events()))
                          : std::nullopt;
  }
  [[nodiscard]] bool is_paced(const EventSpec& event) const;
  [[nodiscard]] bool observes_kernel() const;
  [[nodiscard]] std::vector<Task> threads_to_describe() const;
  void describe_tasks(ByteWriter& out, const std::vector<Task>& threads, Stamp stamp) const;

  const Target& target_;
  SamplerOptions options_;
  size_t task_pages_;
  u64 largest_watermark_;
  Tracker tracker_;
  Synthesis synthesis_;
  std::vector<Pid> earlier_processes_;
  EventGrid grid_;
  /// The events before they were given stack copies.
  EventSpecs planned_;
  CopyPlan copies_;
  RingSet rings_;
  RingSet task_rings_;
  EventList events_;
  std::vector<KernelModule> modules_;
  std::unique_ptr<DuplicateFilter> duplicates_;
  std::unique_ptr<KernelTicks> kernel_ticks_;
  std::unique_ptr<TwinEvents> twins_;
  std::unique_ptr<WaitWatcher> waits_;
  std::unique_ptr<ThreadCounts> thread_counts_;
  std::unique_ptr<RealtimePriority> realtime_;
};

}  // namespace reperf
