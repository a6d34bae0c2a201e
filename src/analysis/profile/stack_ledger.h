#pragma once

#include <deque>

#include "analysis/profile/profile_builder.h"

namespace reperf {

/// A stack that waits for its weight.
struct HeldStack {
  u32 worker = 0;
  u32 index = 0;
  /// Of the sampled address, from the start of its function.
  u32 offset = 0;
};

/// Builds a profile of stacks whose weights are known only later, such as those at which spans
/// begin. Workers hold the stacks in parallel, and the ordered step weighs them.
class StackLedger {
 public:
  /// The arguments must outlive it.
  StackLedger(const Session& session, const ProfileOptions& options);

  /// Holds the stack of the sample that the reader is at. It stays held for good.
  HeldStack hold(SampleReader& reader, unsigned worker);
  /// Adds one sample. Calls must not overlap with each other, but may with those of `hold`.
  void weigh(const HeldStack& stack, u64 period, Timestamp time);
  /// Must be called when a visit of the session has ended.
  void end_visit();

  /// The weights since the last call, as those of one event.
  Profile take(std::string event, WeightUnit unit);

 private:
  struct Account {
    /// By held stack.
    std::vector<Weight> weights;
    LargeVector<TimedStack> samples;
  };

  const Session& session_;
  const ProfileOptions& options_;
  /// By worker.
  std::deque<ProfileBuilder> builders_;
  std::vector<Account> accounts_;
};

}  // namespace reperf
