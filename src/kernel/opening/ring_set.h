#pragma once

#include <poll.h>
#include <deque>
#include <optional>
#include "format/records/record.h"
#include "kernel/opening/event_grid.h"
#include "kernel/opening/ring.h"

namespace reperf {

/// Stands around each drain of one set. It calls `drain` once, which appends to `records`, and may
/// append records of its own.
using DrainWrapper = std::function<void(std::string& records, const std::function<void()>& drain)>;

/// The rings of some of a grid's events: one for each CPU, or for each thread if the grid follows
/// threads across CPUs. The grid must outlive the set. One thread at a time may use it.
class RingSet {
 public:
  RingSet() = default;
  RingSet(RingSet&&) = default;
  RingSet& operator=(RingSet&&) = default;

  /// Maps rings for the events from `first_event` up to `end_event`. Throws RingTooLarge.
  RingSet(const EventGrid& grid, size_t first_event, size_t end_event, const RingShape& shape);

  /// `make` is called once for this set, and once for each that is later split from it. Its wrapper
  /// goes around any earlier one.
  void wrap_drains(std::function<DrainWrapper()> make);
  /// Each set that is later split from this one gets a copy.
  void copy_with(RecordCopier copier) { copier_ = std::move(copier); }

  /// Moves the rings into one new set for each group of CPUs, and leaves this one empty.
  std::vector<RingSet> split(const std::function<i64(Cpu)>& group_of_cpu);

  /// The CPUs whose rings it has.
  [[nodiscard]] CpuList cpus() const;

  /// Adds a descriptor to poll for each ring that can still get records. All of a ring's events
  /// are woken together, so one of them stands for the rest, however many there are.
  void add_to(std::vector<pollfd>& watched) const;
  /// Consumes the poll results for the descriptors of `add_to` from the front of `results`. True if
  /// any ring was signalled.
  bool note_poll_results(std::span<const pollfd>& results);

  /// Whether all threads that write into the rings have ended.
  [[nodiscard]] bool exhausted() const;

  /// Whether a ring was ever too full for a record of that size, up to the last drain.
  [[nodiscard]] bool may_have_dropped(size_t largest_record = kMaxRecordSize) const;

  /// Appends what is waiting in every ring.
  void drain_into(std::string& records);
  void drain_aux_into(std::string& records_with_payloads);

 private:
  /// One ring. `owner` is the descriptor that mapped it; the others write into it through
  /// PERF_EVENT_IOC_SET_OUTPUT.
  struct Channel {
    std::optional<Ring> ring;
    int owner = -1;
    u32 index = 0;
    Tid tid = Tid::none;
    Cpu cpu = Cpu::any;
    /// The events that have not hung up.
    std::deque<int> writers;
  };

  std::deque<Channel> channels_;
  std::function<DrainWrapper()> make_wrapper_;
  DrainWrapper wrapper_;
  RecordCopier copier_;
};

/// Whether an event delivers its samples through an AUX area.
bool uses_aux_area(const EventAttr& attr);

}  // namespace reperf
