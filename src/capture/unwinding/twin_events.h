#pragma once

#include <chrono>
#include <mutex>
#include <thread>
#include "base/threads/background.h"
#include "format/records/events/event_list.h"
#include "kernel/opening/grid_opening.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

/// Copies the stack at each hit of events whose rate nothing bounds.
///
/// A twin is the same event again, with rings of its own, so an overflow loses only copies. It is
/// opened later, and the kernel serves the latest event of a hit first: a copy belongs to the next
/// sample of its thread and event. While hits are too frequent, the twins pause.
///
/// One thread at a time may use it, apart from the const members and its own thread.
class TwinEvents {
 public:
  /// `grid` is open, and `twinned` lists some of its events. Throws if the twins cannot be opened.
  /// The twin of the event `paced` never pauses by itself: the WaitWatcher switches it.
  TwinEvents(const EventGrid& grid, std::vector<size_t> twinned, std::optional<size_t> paced,
             const OpenOptions& opening, unsigned jobs);
  ~TwinEvents();

  /// The twins, in the order of `twinned`.
  [[nodiscard]] const EventList& events() const { return events_; }
  [[nodiscard]] const std::vector<size_t>& twinned() const { return twinned_; }
  RingSet& rings() { return rings_; }

  /// Follows the events' own switching.
  void set_enabled(bool enabled, const std::function<bool(const EventSpec&)>& selected);
  void set_paced_enabled(bool enabled) const;
  void never_pause() { may_pause_ = false; }
  /// Appends the waiting copies, and pauses or resumes the twins.
  void drain_into(std::string& copies);
  /// Has a thread of its own empty the rings, for a caller that may be busy for long. That caller
  /// must not poll them.
  void drain_in_background();

 private:
  using Steady = std::chrono::steady_clock;

  void open(u64 ring_size, const OpenOptions& opening);
  /// Needs the mutex.
  void collect(std::string& copies);
  void follow_rings();

  [[nodiscard]] size_t index_of(const EventSpec& twin) const {
    return &twin - grid_.events().data();
  }
  /// As `EventGrid::set_enabled`, but for the paced twin.
  void switch_own(bool enabled, const std::function<bool(const EventSpec&)>& selected) const;

  std::vector<size_t> twinned_;
  /// The paced event's twin, or the number of twins.
  size_t paced_;
  EventGrid grid_;
  EventList events_;
  RingSet rings_;
  /// By twin, whether it would be on but for a pause.
  std::vector<bool> wanted_;
  Steady::time_point window_start_;
  u64 copies_in_window_ = 0;
  bool may_pause_ = true;
  std::optional<Steady::time_point> paused_until_;
  std::mutex mutex_;
  /// What the thread has drained.
  std::vector<std::string> held_;
  size_t bytes_held_ = 0;
  Doorbell stop_;
  std::jthread thread_;
};

}  // namespace reperf
