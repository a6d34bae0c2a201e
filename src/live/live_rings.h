#pragma once

#include <memory>
#include "capture/draining/drain_threads.h"
#include "capture/unwinding/chain_unwinder.h"

namespace reperf {

/// A sampler's rings, as the source of a live view's rounds. Stack copies are unwound on the way.
/// They would fill a ring while the view loads symbols or draws, so other threads drain those.
class LiveRings {
 public:
  /// Adds the records of the task rings to those of a round, and may edit them all.
  using TaskSupplier = std::function<void(std::string& records)>;

  /// `capture` is the sampler's description. The sampler must outlive it.
  LiveRings(Sampler& sampler, const Recording& capture, unsigned jobs);

  /// For a caller that drains the task rings itself. It is shown the existing tasks too.
  void leave_tasks_to(TaskSupplier supplier) { supply_tasks_ = std::move(supplier); }
  /// As `Sampler::start_tracking`.
  std::string start_tracking();
  void add_to(std::vector<pollfd>& watched) const;
  /// As `RingSet::note_poll_results`.
  bool note_poll_results(std::span<const pollfd>& results);
  [[nodiscard]] bool exhausted() const;
  /// Appends a round. One that `ends_interval` has the unfinished waits too.
  void drain(std::string& records, bool ends_interval = false);
  /// All the records that were dropped; for after the last round.
  [[nodiscard]] u64 count_losses();
  /// Why some call chains follow frame pointers; empty if none does.
  [[nodiscard]] std::string call_graph_note() const;

 private:
  Sampler& sampler_;
  TaskSupplier supply_tasks_;
  std::optional<ChainUnwinder> unwinder_;
  BatchQueue queue_;
  Doorbell bell_;
  std::optional<DrainThreads> threads_;
};

}  // namespace reperf
