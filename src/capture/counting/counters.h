#pragma once

#include <deque>

#include "capture/run/target.h"
#include "format/counts.h"
#include "format/records/samples/sample.h"
#include "kernel/opening/grid_opening.h"

namespace reperf {

struct CounterOptions {
  OpenOptions opening;
  unsigned jobs = 1;
  /// The command's exec switches its events on.
  bool enable_on_exec = false;
  /// Readings of a gauge add up, so that it differs from one to the next by its level.
  bool sums_gauges = false;
  /// A CPU's events are opened, switched and read from that CPU, which saves interrupts.
  bool moves_to_cpus = true;
};

/// Events that count for a target. They start disabled.
class Counters {
 public:
  /// `command` is the held process, if the target has one. Events may be regrouped and added, as
  /// the hardware demands; `counts` has them as they are.
  Counters(EventSpecs events, const Target& target, Pid command, const CounterOptions& options);

  /// Switches the events of that name, or all for an empty one. False if there is no such event.
  bool set_enabled(bool enabled, std::string_view name = {});
  /// Switches on all that no exec will.
  void start();

  const Counts& read();
  /// The last reading for a command. Where this user may not count its context switches, `switches`
  /// stands in.
  const Counts& read_with_switches(u64 switches);
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Part {
    EventGrid grid;
    /// The positions of its events among all.
    std::vector<size_t> events;
    /// For each of its cells, the entry in `counts_.cells`.
    std::vector<size_t> entries;
    /// Its events follow threads, but each on one CPU only.
    bool confined = false;
  };

  void add_part(const std::vector<size_t>& events, CpuList cpus, const std::vector<Task>& threads,
                const Target& target, const CounterOptions& options);

  void read_cells(const Part& part, size_t first, size_t end);

  void note_starved_events();

  bool sums_gauges_;
  /// The events whose groups leave the NMI watchdog no room.
  std::vector<size_t> crowded_;
  std::deque<Part> parts_;
  Counts counts_;
};

/// Reads a descriptor, and returns the value of the `member`th event of its group if it reads
/// groups.
std::optional<CounterValue> read_counter(int fd, u64 read_format, size_t group_size = 1,
                                         size_t member = 0);

}  // namespace reperf
