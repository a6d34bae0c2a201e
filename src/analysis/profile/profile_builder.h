#pragma once

#include <absl/container/flat_hash_map.h>

#include "analysis/keys/labeler.h"
#include "analysis/profile/stacks/branch_history.h"
#include "analysis/profile/stacks/stack_table.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

/// What a profile keeps of each sample.
struct ProfileOptions {
  SampleFilter filter;
  /// Those of samples become the labels. Those of frames make the grain finer if they need that.
  SortKeys keys;
  Grain grain = Grain::function;
  /// Without this, no symbols are loaded.
  bool names = true;
  /// Without this, a binary's addresses that lie in no known function are one place.
  bool by_address = true;
  bool keeps_times = false;
  bool keeps_hits = false;
  bool call_chains = false;
  /// Each chain starts in the sampled function, even if none was recorded or it starts in a caller.
  bool whole_chains = false;
  ChainOptions chains;
  /// See core_kinds.h. The key `pmu` implies it.
  bool merges_core_kinds = true;

  [[nodiscard]] Naming naming() const { return names ? Naming::on_request : Naming::none; }
};

/// Turns any weighted samples into stacks: ticks of a clock, or the beginnings of waits. Each
/// worker has its own.
///
/// Nearly every lookup of a symbol, place or stack misses the cache. So samples are first listed in
/// a small batch, whose lookups can then all wait for memory at once.
class alignas(64) ProfileBuilder {
 public:
  /// The arguments must outlive it.
  ProfileBuilder(const Session& session, const ProfileOptions& options);

  /// Adds the sample that the reader is at.
  void add(SampleReader& reader, EventIndex event, Weight weight);
  /// Adds the same sample again, with the labels of the branch that the reader has moved on to.
  void add_again(SampleReader& reader);
  /// Brings the table up to date.
  void finish_batch();
  /// Must be called when a visit of the session has ended, before its history changes again.
  void end_visit();

  /// Ends the visit, and starts again with an empty table.
  Profile take_part();

  StackTable& table() { return table_; }
  Labeler& labeler() { return labeler_; }

 private:
  /// A place in the batch whose symbol is still to be found.
  struct Lookup {
    PlaceId place;
    bool after_call;
    const Binary* binary;
    /// Null if the binary has none.
    const SymbolTable* table;
    u64 position;
  };

  /// A direct-mapped cache's entry for a return address. Those are few, and each is met often.
  struct Caller {
    u64 key = ~u64{0};
    PlaceId place{};
  };

  void add_marks();
  void add_in_full(SampleReader& reader, EventIndex event, Weight weight);
  PlaceId place_of_caller(const Frame& frame);
  PlaceId list(const Place& place);
  PlaceId place_of(const Frame& frame);
  PlaceId place_of(const Frame& frame, const SourceFrame& source, bool inlined);
  PlaceId place_without_source(const Frame& frame);
  PlaceId place_of_sample(SampleReader& reader, const Frame& self);
  void add_chain(SampleReader& reader, PlaceId self);
  void add_with_sources(SampleReader& reader, Frame frame);
  void find_symbols();
  void find_ranges();
  void drop_repeated_starts();

  const Session& session_;
  const ProfileOptions& options_;
  Grain grain_;
  bool needs_name_at_once_;
  bool needs_chains_;
  /// Only the sampled function counts.
  bool is_flat_;
  StackTable table_;
  Labeler labeler_;
  /// By ChainMark.
  std::array<Place, 2> marks_;
  BranchHistory branch_history_;
  StackSet batch_;
  std::vector<Lookup> lookups_;
  /// Empty until it is worth its memory.
  LargeVector<Caller> callers_;
  size_t uncached_callers_ = 0;
  /// With places of the batch.
  std::vector<Caller> new_callers_;
  absl::flat_hash_map<std::tuple<const SourceFrame*, bool, u32>, u64> details_;
};

/// Fills in what a profile has from its session and options, apart from its events.
void describe_profile(Profile& profile, const Session& session, const ProfileOptions& options);

}  // namespace reperf
