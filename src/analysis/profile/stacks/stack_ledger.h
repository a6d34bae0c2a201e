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

/// Frames to put at the roots of stacks.
struct StackRoots {
  /// By the number of the root; outermost first, and never empty.
  std::vector<std::vector<SyntheticFrame>> frames;
  /// The held stacks give only their labels.
  bool stand_alone = false;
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
  /// The same for a ledger all of whose stacks get roots.
  void weigh_under(u32 root, const HeldStack& stack, u64 period, Timestamp time);
  /// Must be called when a visit of the session has ended.
  void end_visit();

  /// The weights since the last call, as those of one event.
  Profile take(std::string event, WeightUnit unit, const StackRoots* roots = nullptr);

 private:
  struct Account {
    /// Numbers the pairs of a root and a held stack.
    absl::flat_hash_map<std::pair<u32, u32>, u32> rooted;
    /// By held stack, or by such a pair.
    std::vector<Weight> weights;
    LargeVector<TimedStack> samples;
  };

  static void put_under_roots(Profile& part, const Account& account, const StackRoots& roots);

  const Session& session_;
  const ProfileOptions& options_;
  /// By worker.
  std::deque<ProfileBuilder> builders_;
  std::vector<Account> accounts_;
};

}  // namespace reperf
