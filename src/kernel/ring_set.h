#pragma once

#include <poll.h>

#include <deque>
#include <optional>

#include "kernel/event_grid.h"
#include "kernel/ring.h"

namespace reperf {

/// The rings of a grid: one for each CPU, or for each thread if the grid follows threads across
/// CPUs. All the events there write into it. The grid must outlive the set.
class RingSet {
 public:
  explicit RingSet(size_t pages) : pages_(pages) {}

  /// Maps the rings and connects the grid's open cells to them.
  void connect(const EventGrid& grid);

  /// Adds a descriptor to poll for each ring that can still get records. All of a ring's events
  /// are woken together, so one of them stands for the rest, however many there are.
  void add_to(std::vector<pollfd>& watched) const;
  /// Takes the results for those descriptors.
  void note_poll_results(std::span<const pollfd> results);

  /// Whether all threads that write into the rings have ended.
  [[nodiscard]] bool exhausted() const;

  /// Appends what is waiting in every ring.
  void drain_into(std::string& records);

  /// Whether so much has passed through the rings that one of them could have been full.
  [[nodiscard]] bool may_have_overflowed() const;

 private:
  struct Channel {
    std::optional<Ring> ring;
    int owner = -1;
    /// The events that have not hung up.
    std::deque<int> writers;
  };

  size_t pages_;
  u64 drained_ = 0;
  std::deque<Channel> channels_;
};

}  // namespace reperf
