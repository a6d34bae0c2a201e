#pragma once

#include <memory>
#include <optional>
#include "analysis/locks/lock_table.h"

namespace reperf {

class Session;
struct Profile;
struct ProfileOptions;

/// Times the waits for locks, with the stages of the span engine:
///
///     records -> StepReader, LockSites -> steps -> SpanPairer -> sums by site -> rows
///                (workers)                         (in order)    SpanStacks
///
/// Before a step is paired, its key becomes the site at which the wait began.
class LockWaits {
 public:
  /// The arguments must outlive it. With `stacks`, which may be null, the waits also make a
  /// profile. Throws if the recording lacks what that needs.
  LockWaits(Session& session, const LockQuery& query, const ProfileOptions* stacks);
  ~LockWaits();

  /// Runs one visit of the session. Open waits carry over to the next.
  void consume();
  /// A program's waits that are still open count up to `end`, or else up to the last record.
  LockTable finish(std::optional<Timestamp> end);
  /// After `finish`: the waiters' stacks, weighted by nanoseconds.
  Profile take_stacks();

 private:
  class Stages;
  std::unique_ptr<Stages> stages_;
};

}  // namespace reperf
