#pragma once

#include "capture/probes/named_probes.h"
#include "capture/run/run.h"
#include "capture/run/target.h"
#include "capture/sampling/machine_features.h"
#include "capture/sampling/sampler.h"
#include "cli/shared/kvm_context.h"
#include "cli/syntax/options.h"
#include "history/guests/vm_choice.h"
#include "kernel/events/event_sources.h"
#include "kernel/opening/grid_opening.h"

namespace reperf {

/// What the commands that open events have in common: their options, and the way from those to
/// events and a target.
class TargetOptions {
 public:
  explicit TargetOptions(bool verbose = false) : verbose_(verbose) {}
  /// Under `kvm`, there is --vm, and -p takes names too.
  explicit TargetOptions(const KvmContext& context)
      : verbose_(context.verbose), takes_vms_(context.under_kvm) {}

  OptionTable event_options();
  OptionTable target_options();
  /// For the commands that name user code.
  OptionTable runtime_options();
  [[nodiscard]] bool sets_up_runtimes() const { return sets_up_runtimes_; }

  /// --read-guest-memory, for the commands under `kvm` that name guests' code.
  OptionTable guest_memory_options();

  /// `whole_machine_implied` says that other options make sense only for all CPUs.
  Target target(Arguments command, bool whole_machine_implied, std::string_view command_name) const;

  [[nodiscard]] const Target& named_target() const { return target_; }
  /// Whether the options name at most processes and threads: no user, CPUs, cgroup or schedule.
  [[nodiscard]] bool names_only_tasks() const;
  /// The events on that target, with rings that suit them.
  [[nodiscard]] CaptureOptions capture(Target target, Provenance provenance,
                                       const SamplingOptions& sampling) const;

  [[nodiscard]] bool names_events() const { return !events_.empty(); }
  /// Adds events as -e does.
  void add_events(std::string_view list);
  void add_events(const EventSpecs& events);
  /// As --filter does.
  void add_filter(std::string_view filter);
  /// Adds the event to sample on if the user named none: cycles, or else a timer.
  void add_default_sampling_event(bool guests);
  /// The events, in their cgroups.
  [[nodiscard]] EventSpecs events() const;

  [[nodiscard]] const EventSources& sources() const { return sources_; }
  [[nodiscard]] OpenOptions opening() const;
  [[nodiscard]] unsigned jobs() const;
  [[nodiscard]] bool verbose() const { return verbose_; }
  Schedule& schedule() { return schedule_; }

 private:
  OptionTable process_options();

  EventSources sources_ = sources_with_probes();
  EventSpecs events_;
  /// Where the events of the latest -e start.
  size_t latest_events_ = 0;
  std::optional<std::string> cgroups_for_all_;
  size_t events_with_cgroups_ = 0;
  std::optional<std::string> each_cgroup_;
  std::optional<bool> only_user_;
  Target target_;
  VmChoice vms_;
  std::vector<std::string> name_patterns_;
  Schedule schedule_;
  unsigned jobs_ = 0;
  bool verbose_;
  bool takes_vms_ = false;
  bool reads_guest_memory_ = false;
  bool sets_up_runtimes_ = true;
};

/// The option -m. With `aux_pages`, it also takes the size of the AUX area after a comma.
Option ring_size_option(size_t& pages, size_t* aux_pages = nullptr);

/// Gives the rings the size of -m, or else `usual_bytes`; 0 leaves that to the sampler. Getting
/// smaller rings is worth a note only if the user chose the size.
void set_ring_size(SamplerOptions& sampler, size_t chosen_pages, u64 usual_bytes);

/// Adds a condition to a tracepoint's filter. Other events stay as they are.
void narrow_filter(EventSpec& event, std::string_view condition);

/// The version and command line that a recording stores (HEADER_VERSION, HEADER_CMDLINE).
Provenance provenance(const Arguments& command_line);

}  // namespace reperf
