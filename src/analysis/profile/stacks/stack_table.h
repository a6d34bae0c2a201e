#pragma once

#include "analysis/profile/profile.h"
#include "base/index_table.h"

namespace reperf {

u32 hash_of_labels(const LabelSet& labels);

/// Sums stacks into a profile whose places and stacks are distinct. Each worker has its own.
class StackTable {
 public:
  /// Marks a frame of a batch that is one of the table's places already.
  static constexpr u32 kKnownPlace = u32{1} << 31;

  LabelSetId intern(LabelSet labels);
  /// An id that nothing else gets, for labels that `replace` may change.
  LabelSetId add(LabelSet labels);
  Place intern(const SyntheticFrame& frame) { return profile_.synthetic_place(frame); }
  void replace(LabelSetId id, size_t position, Label label) {
    profile_.label_sets[raw(id)][position] = std::move(label);
  }
  /// From now on, stacks with equal chains get the same frames. That costs another lookup for each.
  void share_chains() { chain_indexes_.emplace(); }
  /// Keeps a binary for the places that lie in it.
  void keep(const Binary& binary);

  /// The batch's labels are this table's already, and its places and stacks may repeat. It is left
  /// empty, with its capacity.
  void absorb_batch(StackSet& batch);
  /// Where the last batch's places and stacks went.
  [[nodiscard]] std::span<const PlaceId> absorbed_places() const { return own_places_; }
  [[nodiscard]] std::span<const u32> absorbed_stacks() const { return own_stacks_; }

  /// The steps of that. The first two say where each item went, until their next call. The ids in
  /// stacks and hits are kept as they are.
  std::span<const PlaceId> absorb_places(std::span<const Place> places);
  std::span<const u32> absorb_stacks(std::span<const Stack> stacks,
                                     std::span<const PlaceId> frames);
  void absorb_hit(const Hit& hit);

  /// The profile has the same label keys as the others, and its binaries are from the same session.
  /// The events' totals add up; the rest of its description replaces the table's.
  void absorb(Profile other);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  /// About the memory that it takes, apart from labels.
  [[nodiscard]] size_t bytes() const;
  /// Frees all but the profile, for a table that will only be taken.
  void drop_indexes();
  /// Leaves the table empty.
  Profile take(unsigned jobs = 1);
  /// The same without putting the label sets in order, for another table to absorb.
  Profile take_unsorted();

 private:
  /// For a batch without chains, in which nearly every place has the same labels as last time.
  void absorb_flat_stacks(std::span<const Stack> stacks);
  u32 find_or_add(const Stack& stack, std::span<const PlaceId> chain, u32 hash);
  void add_stack(const StackOrigin& origin, std::span<const PlaceId> chain);
  [[nodiscard]] bool has_chain(const Stack& known, std::span<const PlaceId> chain) const;

  Profile profile_;
  IndexTable place_indexes_;
  IndexTable stack_indexes_;
  /// Of the first stack with each chain.
  std::optional<IndexTable> chain_indexes_;
  IndexTable label_indexes_;
  IndexTable hit_indexes_;
  /// By place, the stack that `absorb_flat_stacks` last found for it.
  LargeVector<u32> last_flat_stacks_;
  /// What the places and stacks that are being absorbed are called here.
  LargeVector<PlaceId> own_places_;
  LargeVector<u32> own_stacks_;
};

}  // namespace reperf
