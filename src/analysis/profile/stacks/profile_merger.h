#pragma once

#include <deque>
#include <mutex>

#include "analysis/profile/stacks/stack_table.h"

namespace reperf {

/// Sums the tables of several workers, which may all add to it at once.
///
/// Label sets, places and stacks are each dealt to shards by a hash, and every shard is a
/// StackTable with a lock. So merging takes all cores, and each distinct stack is kept once,
/// however many workers have met it. Until the end, an id holds the number of its shard in its low
/// bits.
class ProfileMerger {
 public:
  explicit ProfileMerger(unsigned jobs);

  /// The part's binaries are from the same session as the others'. Its description is ignored.
  void absorb(Profile part);

  /// These need all calls of `absorb` to have returned. The label sets are in order.
  Profile take() { return join(true); }
  Profile copy() { return join(false); }

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    StackTable table;
  };
  /// By shard, the indexes of the items that belong to it.
  using Hands = std::vector<std::vector<u32>>;

  template <class Items, class Hash>
  [[nodiscard]] Hands deal(const Items& items, Hash hash) const;
  /// Calls `add(table, shard's number, its items)` under the lock of each shard that has any.
  template <class Add>
  void add_to_shards(const Hands& hands, Add add);
  [[nodiscard]] u32 shared_id(size_t shard, u32 index) const;

  void absorb_labels(Profile& part);
  void absorb_places(Profile& part);
  void absorb_stacks(Profile& part);
  Profile join(bool empties_shards);

  unsigned jobs_;
  unsigned shard_bits_;
  std::deque<Shard> shards_;
  /// Guards `rest_`, which has the binaries, synthetic frames and timed samples.
  std::mutex mutex_;
  Profile rest_;
};

}  // namespace reperf
